package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/BurntSushi/toml"

	"waypost/internal/test/testkit"
)

type kubeProbe struct{ HTTPGet struct{ Path, Port string } }

type kubePod struct {
	Metadata struct{ Labels map[string]string }
	Spec     struct {
		TerminationGracePeriodSeconds int
		Containers                    [1]struct {
			Name  string
			Ports []struct {
				Name          string
				ContainerPort int
			}
			Env []struct {
				Name      string
				ValueFrom struct{ SecretKeyRef struct{ Name, Key string } }
			}
			VolumeMounts                                []struct{ Name, MountPath string }
			StartupProbe, ReadinessProbe, LivenessProbe kubeProbe
		}
		Volumes []struct {
			Name      string
			ConfigMap struct{ Name string }
			EmptyDir  *struct{}
		}
	}
}

// port returns the number of a named port, or 0.
func (p kubePod) port(name string) int {
	for _, port := range p.Spec.Containers[0].Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	return 0
}

// mount returns the ConfigMap that is mounted at a path, or whether scratch space is.
func (p kubePod) mount(path string) (configMap string, scratch bool) {
	for _, mount := range p.Spec.Containers[0].VolumeMounts {
		for _, volume := range p.Spec.Volumes {
			if mount.MountPath == path && mount.Name == volume.Name {
				return volume.ConfigMap.Name, volume.EmptyDir != nil
			}
		}
	}
	return "", false
}

func (p kubePod) selectedBy(selector map[string]string) bool {
	labels := maps.Clone(p.Metadata.Labels)
	maps.Copy(labels, selector)
	return len(selector) > 0 && maps.Equal(labels, p.Metadata.Labels)
}

type kubeService struct {
	Metadata struct{ Name string }
	Spec     struct {
		Selector map[string]string
		Ports    []struct {
			Port       int
			TargetPort string
		}
	}
}

// Without nodes, this cannot see images pulled, containers run, volumes bound, or traffic balanced or filtered.
func TestKubernetesAdmitsTheManifests(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	manual := readFromCheckout(t, "docs/install.md")
	c.kubectl(strings.Fields(firstGroup(t, `kubectl (create secret \S+ \S+ --from-literal=\w+=)`, manual) + "any")...)
	apply := strings.Fields(firstGroup(t, `(?m)^kubectl (apply .*)`, manual))
	folder := apply[len(apply)-1]
	if err := os.CopyFS(c.site.Path(folder), os.DirFS(filepath.Join(testkit.Root(), folder))); err != nil {
		t.Fatal(err)
	}
	// The manual promises room for 1 MB. A client-side apply copies the ConfigMap into an annotation, which holds 256 KB.
	config := filepath.Join(folder, "waypost.toml")
	c.site.Write(config, readFromCheckout(t, config)+strings.Repeat("# as long as a map\n", 50_000))
	c.kubectl(append(apply, "--validate=strict")...)
	c.kubectl(apply...) // Each change repeats it.

	pods := map[string]kubePod{}
	testkit.Eventually(t, "three replicas and one Valkey to be admitted", func() bool {
		admitted := listObjects[kubePod](c, "pods")
		for _, pod := range admitted {
			pods[pod.Spec.Containers[0].Name] = pod
		}
		return len(admitted) == 4
	})
	for name, variable := range map[string]string{"waypost": "WAYPOST_STORAGE_PASSWORD", "valkey": "PASSWORD"} {
		env := pods[name].Spec.Containers[0].Env
		if len(env) != 1 || env[0].Name != variable {
			t.Fatalf("%s has the variables %+v", name, env)
		}
		if secret := env[0].ValueFrom.SecretKeyRef; c.kubectl("get", "secret", secret.Name, "--output=jsonpath={.data."+secret.Key+"}") == "" {
			t.Errorf("the manual makes no secret %+v", secret)
		}
	}

	pod, image := pods["waypost"], readFromCheckout(t, "Dockerfile")
	for _, path := range []string{"/tmp", firstGroup(t, `STATE_DIRECTORY=(\S+)`, image)} {
		if _, scratch := pod.mount(path); !scratch {
			t.Errorf("%s cannot be written", path)
		}
	}
	configMap, _ := pod.mount(firstGroup(t, `(?s).*WORKDIR (\S+)`, image))
	text := c.kubectl("get", "configmap/"+configMap, `--output=jsonpath={.data.waypost\.toml}`)
	if result := testkit.NewSite(t, text).Run("check"); result.Status != 0 {
		t.Errorf("the ConfigMap: %+v", result)
	}
	wantPodsToFitConfig(t, text, pods, listObjects[kubeService](c, "services"))

	const selectors = "{.items[0].spec.podSelector.matchLabels} {.items[0].spec.ingress[0].from[0].podSelector.matchLabels} " +
		"{.items[0].spec.ingress[0].ports[0].port} {.items[1].spec.selector.matchLabels}"
	got := strings.Fields(c.kubectl("get", "networkpolicies,poddisruptionbudgets", "--output=jsonpath="+selectors))
	selects := func(name, selector string) bool {
		var labels map[string]string
		return json.Unmarshal([]byte(selector), &labels) == nil && pods[name].selectedBy(labels)
	}
	if len(got) != 4 || !selects("valkey", got[0]) || !selects("waypost", got[1]) || pods["valkey"].port(got[2]) == 0 || !selects("waypost", got[3]) {
		t.Errorf("the network policy and the disruption budget name %q", got)
	}
}

func wantPodsToFitConfig(t *testing.T, text string, pods map[string]kubePod, services []kubeService) {
	var config struct {
		Listen struct {
			HTTP, HTTPS [1]string
			Admin       string
		}
		TLS    struct{ Storage string }
		Limits struct {
			Delay   time.Duration `toml:"drain_delay"`
			Timeout time.Duration `toml:"drain_timeout"`
		}
	}
	if _, err := toml.Decode(text, &config); err != nil {
		t.Fatal(err)
	}
	var routes []string
	for _, service := range services {
		for name, pod := range pods {
			for _, port := range service.Spec.Ports {
				if pod.selectedBy(service.Spec.Selector) {
					routes = append(routes, fmt.Sprintf("%s:%d to %s:%d", service.Metadata.Name, port.Port, name, pod.port(port.TargetPort)))
				}
			}
		}
	}
	want := []string{
		firstGroup(t, `redis://([^/]+)`, config.TLS.Storage) + " to valkey:6379",
		"waypost:443 to waypost" + config.Listen.HTTPS[0],
		"waypost:80 to waypost" + config.Listen.HTTP[0],
	}
	if slices.Sort(routes); !slices.Equal(routes, want) {
		t.Errorf("the services lead %q, want %q", routes, want)
	}

	pod := pods["waypost"]
	container := pod.Spec.Containers[0]
	for probe, path := range map[*kubeProbe]string{
		&container.StartupProbe: "/healthz", &container.LivenessProbe: "/healthz", &container.ReadinessProbe: "/readyz",
	} {
		if got := fmt.Sprint(":", pod.port(probe.HTTPGet.Port), probe.HTTPGet.Path); got != config.Listen.Admin+path {
			t.Errorf("a probe asks %s, want %s", got, config.Listen.Admin+path)
		}
	}
	if grace := time.Duration(pod.Spec.TerminationGracePeriodSeconds) * time.Second; config.Limits.Delay+config.Limits.Timeout >= grace {
		t.Errorf("a pod is killed after %v, while it drains for %+v", grace, config.Limits)
	}
}

func readFromCheckout(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testkit.Root(), path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func firstGroup(t *testing.T, pattern, text string) string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found[1]
}
