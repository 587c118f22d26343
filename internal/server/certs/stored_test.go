package certs

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"

	"waypost/internal/config"
	"waypost/internal/server/certs/certtest"
	"waypost/internal/test/testkit"
	"waypost/rules"
)

// sample was written by the first release. Never regenerate it: users have storage like it. Its keys protect nothing.
const sample = "testdata/storage-v1"

type hostList []string

func (h hostList) Hosts() []string               { return h }
func (h hostList) Wildcards() []string           { return nil }
func (h hostList) NamesExactly(host string) bool { return h.Names(host) }
func (h hostList) Names(host string) bool        { return slices.Contains(h, host) }

func (hostList) AnyHostRuleOn(string) *rules.Rule { return nil }

// emptyStorage returns the setting that names a new storage, and a way to fill it as the first release did.
type emptyStorage func(t *testing.T) (location string, put func(key string, value []byte))

func putInFolder(t *testing.T, folder string) func(key string, value []byte) {
	return func(key string, value []byte) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, key)), 0o700))
		must(t, os.WriteFile(filepath.Join(folder, key), value, 0o600))
	}
}

func TestAStoredFolderOpens(t *testing.T) {
	t.Parallel()
	openAndRenewSample(t, func(t *testing.T) (string, func(string, []byte)) {
		folder := t.TempDir()
		return folder, putInFolder(t, folder)
	})
}

func TestAStoredFolderOpensInEachDefaultPlace(t *testing.T) {
	places := map[string]string{"STATE_DIRECTORY": ".", "XDG_DATA_HOME": "waypost", "HOME": ".local/share/waypost"}
	for variable, below := range places {
		t.Run(variable, func(t *testing.T) {
			for other := range places {
				t.Setenv(other, "")
			}
			openSample(t, false, func(t *testing.T) (string, func(string, []byte)) {
				t.Setenv(variable, t.TempDir())
				return "", putInFolder(t, filepath.Join(os.Getenv(variable), below))
			})
		})
	}
}

func TestAStoredRedisOpens(t *testing.T) {
	t.Parallel()
	openAndRenewSample(t, func(t *testing.T) (string, func(string, []byte)) {
		port := testkit.Port(t)
		certtest.StartRedis(t, port, "")
		client := redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", port)})
		t.Cleanup(func() { client.Close() })
		return fmt.Sprint("redis://127.0.0.1:", port), func(key string, value []byte) {
			must(t, client.HSet(t.Context(), "waypost:files", key, value).Err())
		}
	})
}

func openAndRenewSample(t *testing.T, storage emptyStorage) {
	t.Run("fresh", func(t *testing.T) { openSample(t, false, storage) })
	// certmagic remembers a refused renewal for the whole process, so each needs a process of its own.
	t.Run("due", func(t *testing.T) {
		if os.Getenv("WAYPOST_TEST_ALONE") != "" {
			openSample(t, true, storage)
			return
		}
		alone := exec.Command(os.Args[0], "-test.v", "-test.run="+strings.Replace(t.Name(), "/", "$/", 1))
		alone.Env = append(alone.Environ(), "WAYPOST_TEST_ALONE=1")
		if output, err := alone.CombinedOutput(); bytes.Contains(output, []byte("--- SKIP")) {
			t.Skipf("%s", output)
		} else if err != nil || !bytes.Contains(output, []byte("--- PASS: "+t.Name())) {
			t.Errorf("%v\n%s", err, output)
		}
	})
}

// openSample fills a storage from the sample, and checks that its certificate, account and local CA are used. The
// first order must be for a new name or, where the stored certificate is due, for that.
func openSample(t *testing.T, due bool, storage emptyStorage) {
	orders := make(chan signedOrder, 1)
	ca := httptest.NewServer(refusingCA(orders))
	defer ca.Close()
	issuer := strings.ReplaceAll(ca.Listener.Addr().String(), ":", "-") + "-dir"
	location, put := storage(t)
	must(t, fs.WalkDir(os.DirFS(sample), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var value []byte
			value, err = os.ReadFile(filepath.Join(sample, key))
			if due { // The CA's window for the renewal moves into the past.
				value = bytes.ReplaceAll(value, []byte(`"2043-`), []byte(`"2023-`))
			}
			put(strings.Replace(key, "ca.example.com-dir", issuer, 1), value)
		}
		return err
	}))
	hosts := hostList{"example.com"}
	if !due {
		hosts = append(hosts, "new.example.com")
	}

	cfg := &config.Config{}
	cfg.Listen.HTTPS = []string{testkit.Address(t)}
	cfg.TLS = config.TLS{Email: "ops@example.com", CA: ca.URL + "/dir", Storage: location}
	manager := New(zerolog.Nop())
	prepared, problems := manager.Prepare(cfg, hosts)
	if prepared == nil {
		t.Fatal(problems.String())
	}
	manager.Use(prepared)
	defer manager.Close()

	testkit.Eventually(t, "the stored certificate", func() bool { return manager.HasCertificate("example.com") })
	served, err := prepared.certificate(&tls.ClientHelloInfo{ServerName: "example.com"})
	must(t, err)
	stored, err := config.ReadCertificates(sample + "/certificates/ca.example.com-dir/example.com/example.com.crt")
	must(t, err)
	if !served.Leaf.Equal(stored[0]) {
		t.Error("the stored certificate is not served")
	}
	testkit.Eventually(t, "an order", func() bool { return len(orders) > 0 })
	want := signedOrder{"https://ca.example.com/my-account/1be241d8fa4255", hosts[len(hosts)-1]}
	if got := <-orders; got != want {
		t.Errorf("the first order is %+v, want %+v", got, want)
	}
	leaf, err := prepared.store.localCA.certificate(t.Context(), []string{"localhost"})
	must(t, err)
	roots, err := config.ReadCertificates(sample + "/local-ca/root.crt")
	must(t, err)
	must(t, leaf.Leaf.CheckSignatureFrom(roots[0]))
}

type signedOrder struct{ account, name string }

// refusingCA tells of the first signed request, and refuses all.
func refusingCA(orders chan<- signedOrder) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Replay-Nonce", "nonce")
		w.Header().Set("Content-Type", "application/json")
		if r.Method != http.MethodPost {
			fmt.Fprintf(w, `{"newNonce":%q,"newAccount":%[1]q,"newOrder":%[1]q}`, "http://"+r.Host+"/any")
			return
		}
		var request struct {
			Protected, Payload, Kid string
			Identifiers             [1]struct{ Value string }
		}
		_ = json.NewDecoder(r.Body).Decode(&request) // A bad request shows as an empty order.
		for _, part := range []string{request.Protected, request.Payload} {
			fields, _ := base64.RawURLEncoding.DecodeString(part)
			_ = json.Unmarshal(fields, &request)
		}
		select {
		case orders <- signedOrder{request.Kid, request.Identifiers[0].Value}:
		default:
		}
		w.WriteHeader(http.StatusForbidden)
	}
}
