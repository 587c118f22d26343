# kubectl create secret generic waypost-storage --from-literal=password="$(openssl rand -hex 24)"
# kubectl apply --server-side --force-conflicts --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - waypost.yaml
  - valkey.yaml

# The ConfigMap's name has a hash of its content. A change rolls the pods, and one
# that does not load stalls the rollout while the old pods go on serving.
configMapGenerator:
  - name: waypost
    files:
      - waypost.toml

# Where you pushed the image that the Dockerfile builds.
images:
  - name: waypost
    newName: registry.example.org/waypost
    newTag: 0.0.0-dev
