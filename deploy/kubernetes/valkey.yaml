# Holds the certificates and their private keys. To use a Redis or Valkey that you
# already have, drop this file and change storage in waypost.toml.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: waypost-valkey
spec:
  serviceName: waypost-valkey
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: waypost-valkey }
  template:
    metadata:
      labels: { app.kubernetes.io/name: waypost-valkey }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: valkey
          image: docker.io/valkey/valkey:8
          command: [valkey-server]
          args: [--dir, /data, --appendonly, "yes", --appendfsync, always, --requirepass, $(PASSWORD)]
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef: { name: waypost-storage, key: password }
          ports:
            - { name: valkey, containerPort: 6379 }
          readinessProbe:
            tcpSocket: { port: valkey }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            limits: { memory: 256Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: waypost-valkey
spec:
  selector: { app.kubernetes.io/name: waypost-valkey }
  ports:
    - { name: valkey, port: 6379, targetPort: valkey }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: waypost-valkey
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: waypost-valkey }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: waypost }
      ports:
        - { port: valkey }
