package e2e

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"waypost/internal/server/certs/certtest"
	"waypost/internal/test/testkit"
)

// cluster is a Kubernetes control plane without nodes. It admits pods, and runs none.
type cluster struct {
	t    *testing.T
	site *testkit.Site
}

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: test
contexts: [{ name: test, context: { cluster: test, user: test, namespace: strict } }]
clusters: [{ name: test, cluster: { server: "https://{{api}}", certificate-authority: ca.pem } }]
users: [{ name: test, user: { token: test } }]
`

const restrictedNamespace = `
apiVersion: v1
kind: Namespace
metadata:
  name: strict
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
`

// startCluster starts the control plane, or skips the test. Commands go to a namespace at the level "restricted".
func startCluster(t *testing.T) cluster {
	ca := certtest.NewAuthority(t)
	pair := ca.Issue("127.0.0.1")
	c := cluster{t, testkit.NewSite(t, "", testkit.Files{
		"ca.pem": ca.CertPEM, "cert.pem": pair.CertPEM, "key.pem": pair.KeyPEM,
		"tokens.csv": "test,test,test,system:masters\n", "namespace.yaml": restrictedNamespace,
	})}
	c.site.Write("kubeconfig", c.site.Expand(kubeconfig))
	start := func(line string) *testkit.Process {
		process := testkit.Start(t, c.command(strings.Fields(c.site.Expand(line))...))
		t.Cleanup(process.Kill) // A graceful stop takes seconds.
		return process
	}
	start(`etcd --data-dir=etcd --listen-client-urls=http://{{etcd}} --advertise-client-urls=http://{{etcd}}
		--listen-peer-urls=http://{{peer}} --initial-advertise-peer-urls=http://{{peer}} --initial-cluster=default=http://{{peer}}`,
	).WaitListening(c.site.Address("etcd"))
	start(`kube-apiserver --etcd-servers=http://{{etcd}} --bind-address=127.0.0.1 --secure-port={{api.port}}
		--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=192.0.2.0/24
		--tls-cert-file=cert.pem --tls-private-key-file=key.pem --token-auth-file=tokens.csv
		--service-account-issuer=test --service-account-key-file=cert.pem --service-account-signing-key-file=key.pem`,
	).WaitListening(c.site.Address("api"))
	testkit.Eventually(t, "the API server", func() bool { return c.command("kubectl", "get", "--raw=/readyz").Run() == nil })
	start(`kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
		--controllers=serviceaccount,deployment,replicaset,statefulset`)
	c.kubectl("apply", "--filename=namespace.yaml")
	return c
}

func (c cluster) command(words ...string) *exec.Cmd {
	cmd := exec.Command(testkit.Need(c.t, words[0]), words[1:]...)
	cmd.Dir = c.site.Dir
	cmd.Env = []string{"HOME=" + c.site.Dir, "KUBECONFIG=" + c.site.Path("kubeconfig")}
	return cmd
}

// kubectl returns what a command prints. A warning fails the test.
func (c cluster) kubectl(args ...string) string {
	c.t.Helper()
	process := testkit.Start(c.t, c.command(append([]string{"kubectl", "--warnings-as-errors"}, args...)...))
	if process.Wait() != 0 {
		c.t.Fatalf("kubectl %q failed", args)
	}
	return process.Stdout()
}

// listObjects returns the objects of a kind, with any further arguments of "kubectl get".
func listObjects[Object any](c cluster, kind string, args ...string) []Object {
	c.t.Helper()
	var list struct{ Items []Object }
	if err := json.Unmarshal([]byte(c.kubectl(append([]string{"get", kind, "--output=json"}, args...)...)), &list); err != nil {
		c.t.Fatal(err)
	}
	return list.Items
}
