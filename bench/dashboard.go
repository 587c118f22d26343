package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// dashboardCalls are made in this order. The first waits for the start, and for the history to be read.
var dashboardCalls = []struct{ title, path, body string }{
	{"Start, up to the first figures", "state.json", ""},
	{"Refresh the figures", "state.json", ""},
	{"Ignore a URL, which saves the history", "ignore", `{"url": "` + missingPath(0) + `", "ignore": true}`},
	{"Search the map", "rows.json?map=rows.csv&search=00000777", ""},
	{"Add a row", "change", `{"op": "add", "map": "rows.csv", "from": "/one-more", "to": "/"}`},
}

func missingPath(i int) string { return "/old" + pagePath(i+1) + ".html" }

// jsonObject joins the members that a function writes.
func jsonObject(count int, member func(i int) string) string {
	members := make([]string, count)
	for i := range members {
		members[i] = member(i)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// writeHistory fills every table of the dashboard's history to its limit.
func writeHistory(dir string) error {
	now := int(time.Now().Unix())
	uses := func(count int, key, detail func(int) string) string {
		return jsonObject(count, func(i int) string {
			return fmt.Sprintf(`%q:{"hits":%d,"last":%d%s}`, key(i), 1+spread(i, 997), now-i, detail(i))
		})
	}
	none, hash := func(int) string { return "" }, func(i int) string { return fmt.Sprintf("%016x", i) }
	miss := func(i int) string {
		referrers := uses(10, func(k int) string { return "https://" + benchHost + pagePath(i+k) }, none)
		return `,"detail":{"origin":"http://localhost","plain":true,"referrers":{"entries":` + referrers + "}}"
	}
	stray := func(i int) string { return fmt.Sprintf(`,"detail":{"application":"/wiki/*","url":%q}`, missingPath(i)) }
	ignored := jsonObject(4000, func(i int) string { return fmt.Sprintf(`%q:{"yes":true,"time":"2026-01-01T00:00:00Z"}`, pagePath(i)) })
	steps := []int{5, 60, 1200, 7200, 86400}
	traffic := jsonObject(len(steps), func(i int) string {
		step := steps[i]
		return fmt.Sprintf(`"%d":%s`, step, jsonObject(90, func(bar int) string { return fmt.Sprintf(`"%d":[900,90,9,0,0]`, (now/step-bar)*step) }))
	})
	return writeFile(dir, fmt.Sprintf("data/dashboard/%.8x.json", sha256.Sum256([]byte(filepath.Join(dir, "waypost.toml")))), fmt.Sprintf(
		`{"version":1,"traffic":%s,"missing":{"entries":%s},"strays":{"entries":%s},"ignored":%s,"rules":{"uses":%s},"rows":{"uses":%s},"pages":{"uses":%s}}`,
		traffic, uses(4000, missingPath, miss), uses(400, hash, stray), ignored, uses(200_000, hash, none), uses(100_000, hash, none), uses(16_000, pagePath, none)))
}

// timeDashboard returns what each of dashboardCalls took. The memory is the server's peak up to then.
func timeDashboard(dir string, rows int) (all []usage, err error) {
	defer os.RemoveAll(dir)
	site := httptest.NewServer(pageSite(16_000))
	defer site.Close()
	public, publicErr := freeAddress()
	admin, adminErr := freeAddress()
	_, passwordErr := writePasswords(dir, nil)
	if err := errors.Join(publicErr, adminErr, passwordErr, writeRows(dir, rows), writeHistory(dir), writeFile(dir, "waypost.toml", fmt.Sprintf(
		"map = [{ file = 'rows.csv', editable = true }]\nrule = [{ from = '/*', proxy = %q }]\n"+
			"listen = { http = [%q], admin = %q, admin_users = 'htpasswd' }\ntls = { storage = 'data' }", site.URL, public, admin))); err != nil {
		return nil, err
	}
	began, cpu := time.Now(), time.Duration(0)
	p, err := start(dir, fmt.Sprint(serverCore), *binary, "serve")
	if err != nil {
		return nil, err
	}
	defer p.stop()
	for i, call := range dashboardCalls {
		url := "http://ann:secret@" + admin + "/dashboard/" + call.path
		answer, err := callDashboard(url, call.body)
		for i == 0 && !strings.Contains(answer, `"broken":4000`) {
			if time.Since(began) > time.Minute {
				return nil, errors.Join(fmt.Errorf("the dashboard does not show its history\n%s", p.output()), err)
			}
			time.Sleep(tick)
			answer, err = callDashboard(url, call.body)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", call.title, err)
		}
		used := usage{time.Since(began), p.cpu() - cpu, p.megabytes("status", "VmHWM")}
		all, began, cpu = append(all, used), time.Now(), cpu+used.cpu
	}
	return all, nil
}

func callDashboard(url, body string) (string, error) {
	var response *http.Response
	var err error
	if body == "" {
		response, err = http.Get(url)
	} else {
		response, err = http.Post(url, "application/json", strings.NewReader(body))
	}
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}
