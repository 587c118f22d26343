package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// tool is an offline command with an input that can be made in any size.
type tool struct {
	command, unit string
	size          int
	write         func(dir string, size int) error
}

func writeRows(dir string, size int) error {
	_, err := writeMaps(dir, &job{Size: size, peers: []string{"Waypost"}})
	return errors.Join(err, writeFile(dir, "waypost.toml", `map = [{ file = "rows.csv" }]`))
}

var tools = []tool{
	{"check", "rows", 100_000, writeRows},
	{"check", "rules", 2000, func(dir string, size int) error {
		return writeLines(dir+"/waypost.toml", size, func(out io.Writer, i int) {
			from, to := rowOf(i)
			fmt.Fprintf(out, "[[rule]]\nfrom = '%s/{page}'\nredirect = '%s{page}'\n", from, to)
		})
	}},
	{"import apache .htaccess --out out", "RewriteRules", 3000, func(dir string, size int) error {
		expressions := (&job{Size: size}).Regexes()
		return writeLines(dir+"/.htaccess", size, func(out io.Writer, i int) {
			if i == 0 {
				fmt.Fprintln(out, "RewriteEngine On")
			}
			fmt.Fprintf(out, "RewriteRule %s /new/%d/$1 [R=301,L]\n", strings.Replace(expressions[i], "^/", "^", 1), i)
		})
	}},
	{"replay access.log", "lines", 1_000_000, func(dir string, size int) error {
		const rows = 100_000
		return errors.Join(writeRows(dir, rows), writeFile(dir, "waypost.toml", "map = [{ file = 'rows.csv' }]\nrule = [{ from = '/*', respond = 200 }]"),
			writeLines(dir+"/access.log", size, func(out io.Writer, i int) {
				from, _ := rowOf(spread(i, rows))
				fmt.Fprintf(out, "192.0.2.1 - - [01/Jan/2027:00:00:00 +0000] \"GET %s HTTP/1.1\" 200 512 \"-\" \"Mozilla/5.0 (X11; Linux x86_64)\"\n", from)
			}))
	}},
	{"suggest --old old.txt --new new.txt", "URLs on each side", 10_000, func(dir string, size int) error {
		words := func(i int) string {
			return fmt.Sprintf("topic%d/%x-and-%x", i%97, spread(i, 4001)+4096, spread(i, 65_521))
		}
		return errors.Join(
			writeLines(dir+"/old.txt", size, func(out io.Writer, i int) { fmt.Fprintf(out, "/articles/%s.html\n", words(i)) }),
			writeLines(dir+"/new.txt", size, func(out io.Writer, i int) { fmt.Fprintf(out, "/learn/%s/\n", words(i)) }))
	}},
	{"suggest --old old --new new", "pages of 300 words on each side", 2000, writeSites},
	{"explain /wiki/Topic0/Page-0.html", "URLs in an archive, which it loads", 100_000, writeArchive},
}

// writeSites writes two folders whose pages share nine words in ten, and nothing of their names.
func writeSites(dir string, size int) error {
	err := errors.Join(os.Mkdir(dir+"/old", 0o755), os.Mkdir(dir+"/new", 0o755))
	random := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 50_000)
	for i := 0; i < size && err == nil; i++ {
		words := make([]string, 330)
		for k := range words {
			words[k] = fmt.Sprint(random.Uint64())
		}
		page := func(words []string) string {
			return "<title>" + strings.Join(words[30:34], " ") + "</title><p>" + strings.Join(words, " ")
		}
		err = errors.Join(
			writeFile(dir, fmt.Sprintf("old/%d.html", i), page(words[:300])),
			writeFile(dir, fmt.Sprintf("new/page-%d.html", size+i), page(slices.Concat(words[300:], words[30:300]))))
	}
	return err
}

// siteTool is a command that asks a site, whose address takes the place of SITE.
type siteTool struct {
	title, program, command, unit string
	size                          int
	site                          func(size int) http.HandlerFunc
}

func siteTools() []siteTool {
	const (
		freeze = "freeze http://localhost/ --out site.wacz --rate 1e6"
		wget   = "--no-config --no-proxy -q -r -l inf -e robots=off -nd --delete-after SITE"
		pages  = "pages of 20 KB"
	)
	all := []siteTool{
		{"`crawl`", *binary, "crawl SITE --max-pages 1000000", pages, 2000, pageSite},
		{"wget -r", "wget", wget, pages, 2000, pageSite},
		{"`replay --against`", *binary, "replay --against SITE --rate 10000 urls.txt", pages, 2000, pageSite},
	}
	for _, input := range []siteTool{
		{unit: pages, size: 2000, site: pageSite},
		{unit: "pictures of 2 KB", size: 5000, site: func(size int) http.HandlerFunc { return fileSite(size, 2<<10) }},
		{unit: "MB in four files", size: 40, site: func(size int) http.HandlerFunc { return fileSite(4, int64(size)<<20/4) }},
	} {
		all = append(all, siteTool{"`freeze`", *binary, freeze, input.unit, input.size, input.site},
			siteTool{"wget -r --warc-file", "wget", "--warc-file=site " + wget, input.unit, input.size, input.site})
	}
	return all
}

func (s *siteTool) time(dir string, size int) (usage, error) {
	site := httptest.NewServer(s.site(size))
	defer site.Close()
	t := tool{command: strings.Replace(s.command, "SITE", site.URL, 1), write: func(dir string, size int) error {
		return errors.Join(writeFile(dir, "waypost.toml", fmt.Sprintf(`rule = [{ from = "/*", proxy = %q }]`, site.URL)),
			writeLines(dir+"/urls.txt", size, func(out io.Writer, i int) { fmt.Fprintln(out, pagePath(i)) }))
	}}
	return t.measure(s.program, dir, size)
}

// usage is what a command took.
type usage struct {
	wall, cpu time.Duration
	megabytes int
}

func (u usage) cells() []string {
	return []string{fmt.Sprintf("%.2f s", u.wall.Seconds()), fmt.Sprintf("%.2f s", u.cpu.Seconds()), fmt.Sprintf("%d MB", u.megabytes)}
}

func timeTools(dir string) ([][]string, error) {
	dir = filepath.Join(dir, "tool")
	table := [][]string{{"Command", "Input", "Time", "CPU", "Peak memory", "Time at ten times the input", "CPU then", "Peak memory then"}}
	addRow := func(title, unit string, size int, measure func(dir string, size int) (usage, error)) error {
		row := []string{title, numbers.Sprintf("%d %s", size, unit)}
		for _, size := range []int{size, 10 * size} {
			used, err := measure(dir, size)
			if err != nil {
				return err
			}
			row = append(row, used.cells()...)
		}
		table = append(table, row)
		return nil
	}
	for _, t := range tools {
		measure := func(dir string, size int) (usage, error) { return t.measure(*binary, dir, size) }
		if err := addRow("`"+strings.Fields(t.command)[0]+"`", t.unit, t.size, measure); err != nil {
			return nil, err
		}
	}
	for _, s := range siteTools() {
		if _, err := findProgram(s.program); err != nil {
			fmt.Fprintf(os.Stderr, "%s: skipped: %v\n", s.title, err)
		} else if err := addRow(s.title, s.unit, s.size, s.time); err != nil {
			return nil, err
		}
	}
	const rows = 100_000
	usual, err := timeDashboard(dir, rows)
	if err != nil {
		return nil, err
	}
	large, err := timeDashboard(dir, 10*rows)
	for i := range large {
		row := []string{"Dashboard: " + dashboardCalls[i].title, numbers.Sprintf("a full history, %d rows", rows)}
		table = append(table, slices.Concat(row, usual[i].cells(), large[i].cells()))
	}
	return table, err
}

func (t *tool) measure(program, dir string, size int) (used usage, err error) {
	defer os.RemoveAll(dir)
	if err := errors.Join(os.Mkdir(dir, 0o755), t.write(dir, size)); err != nil {
		return used, err
	}
	began := time.Now()
	p, err := start(dir, fmt.Sprint(serverCore), append([]string{program}, strings.Fields(t.command)...)...)
	if err != nil {
		return used, err
	}
	// The peak is sampled, because the one that Linux reports at the exit includes this process's own.
	for {
		select {
		case <-time.After(tick):
			used.megabytes = max(used.megabytes, p.megabytes("status", "VmHWM"))
		case <-p.exited:
			if !p.cmd.ProcessState.Success() {
				err = fmt.Errorf("%s: %s\n%s", t.command, p.cmd.ProcessState, p.output())
			}
			used.wall, used.cpu = time.Since(began), p.cmd.ProcessState.UserTime()+p.cmd.ProcessState.SystemTime()
			return used, err
		}
	}
}
