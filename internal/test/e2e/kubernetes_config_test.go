package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"waypost/internal/server/certs/certtest"
	"waypost/internal/test/testkit"
)

func TestKubernetesConfigSharesCertificatesAndDrains(t *testing.T) {
	t.Parallel()
	config := readFromCheckout(t, "deploy/kubernetes/waypost.toml")
	store := testkit.NewSite(t, "")
	onLoopback := strings.NewReplacer(":8080", "{{http}}", ":8443", "{{https}}", ":9180", "{{admin}}",
		"waypost-valkey:6379", store.Address("redis"), `drain_delay   = "15s"`, `drain_delay = "1h"`)
	pod := func() *testkit.Server {
		site := testkit.NewSite(t, onLoopback.Replace(config))
		site.Env = []string{"WAYPOST_STORAGE_PASSWORD=from-the-secret"}
		return site.Serve()
	}
	// Kubernetes starts pods in any order.
	early := pod()
	certtest.StartRedis(t, store.Port("redis"), "from-the-secret")
	late := pod()

	root := late.Run("local-ca").Stdout
	for _, server := range []*testkit.Server{early, late} {
		testkit.Eventually(t, "a certificate from the shared CA", func() bool {
			_, err := shakeHands(server.Site, certtest.Trust(t, root), "localhost")
			return err == nil
		})
		probes := testkit.NewClient(t, server.Address("admin"))
		probes.Get("/readyz").Want(200)
		server.Signal(syscall.SIGTERM)
		testkit.Eventually(t, "the readiness probe to fail", func() bool {
			return probes.Get("/readyz").StatusCode == http.StatusServiceUnavailable
		})
		probes.Get("/healthz").Want(200)
		server.Get("/").Want(200, "Waypost is running")
		server.Kill()
	}
}
