package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"waypost/internal/test/testkit"
)

func TestMetricsCountByRuleBackendAndCertificate(t *testing.T) {
	t.Parallel()
	const listen = "[tls]\nlocal_ca = true\n" + listenWithAdmin + "https = [\"{{https}}\"]\n"
	kept := newWorkload(t).rule + answering("localhost/secure", "") + "[[map]]\nfile = \"map.csv\"\n"
	server := testkit.Serve(t, kept+answering("/fixed", "fixed")+listen, testkit.Files{"map.csv": "/a,/x\n/b,/y\n"})
	for i := range 20 {
		server.Do(fmt.Sprint("METHOD", i), fmt.Sprintf("http://host%d.example/path%d", i, i), "").Want(200)
	}
	for _, path := range []string{"/a", "/b", "/fixed"} {
		server.Get(path)
	}
	reaches := func(series string, want float64) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprint(series, " to be ", want), func() bool { return scrapedMetric(t, server, series) == want })
	}
	reaches(`waypost_requests_total{code="200",rule="waypost.toml:14"}`, 1)
	text := adminGet(t, server, "/metrics").Text
	if !regexp.MustCompile(`waypost_backend_requests_total\{backend="\S+"\} 20`).MatchString(text) || regexp.MustCompile(`host1|path1|METHOD1`).MatchString(text) {
		t.Errorf("metrics:\n%s", text)
	}
	testkit.Eventually(t, "the certificate's expiry", func() bool {
		return scrapedMetric(t, server, `waypost_certificate_expiry_timestamp_seconds{names="localhost",source="local"}`) > float64(time.Now().Unix())
	})

	server.Configure(kept + listen)
	server.Reload()
	reaches(`waypost_requests_total{code="200",rule="waypost.toml:14"}`, -1)
	reaches(`waypost_requests_total{code="200",rule="app"}`, 20)
	reaches(`waypost_request_duration_seconds_count{rule="app"}`, 20)
	reaches(`waypost_requests_total{code="301",rule="map.csv"}`, 2)
	server.Configure("= broken")
	server.TryReload()
	reaches(`waypost_reloads_total{result="ok"}`, 1)
	reaches(`waypost_last_reload_successful`, 0)
}

func TestAdminRefusesForeignHostsAndCrossOriginWrites(t *testing.T) {
	t.Parallel()
	server := testkit.Serve(t, answering("/", "")+listenWithAdmin+"admin_hosts = [\"Waypost.internal\"]\n")
	admin := testkit.NewClient(t, server.Address("admin"))
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/debug/pprof/heap"} {
		for host, status := range map[string]int{
			"localhost:1": 200, "[::1]": 200, "waypost.internal.:9180": 200, "evil.example": 403, "127.0.0.1.evil.example": 403,
		} {
			admin.Get(path, "Host: "+host).Want(status)
		}
		server.Get(path).Want(404)
	}
	admin.Do(http.MethodPost, "/reload", "", "Origin: http://evil.example").Want(403)
	admin.Do(http.MethodPost, "/reload", "", "Sec-Fetch-Site: same-site").Want(403)
	if admin.Get("/reload"); scrapedMetric(t, server, `waypost_reloads_total{result="ok"}`) != 0 {
		t.Error("a refused request reloaded the server")
	}
	admin.Do(http.MethodPost, "/reload", "").Want(200, "reloaded")
	server.Configure("= broken")
	admin.Do(http.MethodPost, "/reload", "").Want(422, "waypost.toml:1")
}

func TestAdminBeyondLoopbackNeedsUsersForAllButHealthAndMetrics(t *testing.T) {
	t.Parallel()
	config := answering("/", "") + strings.Replace(listenWithAdmin, "{{admin}}", ":{{admin.port}}", 1)
	server := testkit.Serve(t, config, testkit.Files{"users": guardUsers})
	server.WaitLog("serves only health and metrics")
	check := func(want int) {
		t.Helper()
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			adminGet(t, server, path).Want(200)
		}
		for _, path := range []string{"/", "/reload", "/debug/pprof/"} {
			adminGet(t, server, path, guardLogin("ann", "wrong")).Want(want)
		}
	}
	check(403)
	server.Configure(config + "admin_users = \"users\"\n")
	server.Reload()
	check(401)
	adminGet(t, server, "/debug/pprof/", guardLogin("ann", "open sesame")).Want(200)
}

func TestCheckReadsTheAdminUsers(t *testing.T) {
	t.Parallel()
	site := testkit.NewSite(t, answering("/", "")+listenWithAdmin+"admin_users = \"staff\"\n")
	if result := site.Run("check"); result.Status != 1 || !strings.Contains(result.Stdout, "staff") {
		t.Errorf("without the file: %+v", result)
	}
	site.Write("staff", guardUsers)
	if result := site.Run("check"); result.Status != 0 {
		t.Errorf("with the file: %+v", result)
	}
}

func TestTheDashboardLetsGoOfAReplacedMap(t *testing.T) {
	t.Parallel()
	var rows strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&rows, "/old/%0100d,/new/%0100d\n", i, i)
	}
	server := testkit.Serve(t, "[[map]]\nfile = 'rows.csv'\n"+withAdmin, testkit.Files{"rows.csv": rows.String()})
	heap := func() (bytes int) {
		_, rest, _ := strings.Cut(adminGet(t, server, "/debug/pprof/heap?gc=1&debug=1").Text, "# HeapAlloc = ")
		if _, err := fmt.Sscan(rest, &bytes); err != nil {
			t.Fatal(err)
		}
		return bytes
	}
	server.Get("/missing").Want(404)
	adminGet(t, server, "/dashboard/state.json").Want(200)
	server.Get(fmt.Sprintf("/old/%0100d", 7)).Want(301)
	before := heap()
	server.Write("rows.csv", "/a,/b\n")
	server.Reload()
	if freed := before - heap(); freed < rows.Len()/2 {
		t.Errorf("%d bytes were freed of a map of %d", freed, rows.Len())
	}
}
