package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
)

// prose is paragraphs of made-up words, of which a few are common and most are rare, as in a real text.
var prose = sync.OnceValue(func() (paragraphs []string) {
	random := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 50_000)
	for range 5000 {
		var text []byte
		for len(text) < 450 {
			for n := random.Uint64() + 6; n > 0; n /= 6 {
				text = append(text, "tnsrldhcmfpgw"[n%13], "eaoiu"[n%5])
			}
			text = append(text, ' ')
		}
		paragraphs = append(paragraphs, string(text))
	}
	return paragraphs
})

func pagePath(page int) string {
	if page == 0 {
		return "/"
	}
	return fmt.Sprintf("/wiki/topic-%d/page/%d", page%97, page)
}

// pageSite serves pages of 20 KB. Each has a menu of 40 links, 30 links in its text, and up to ten to the pages below it.
func pageSite(pages int) http.HandlerFunc {
	paragraphs := prose()
	return func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(path.Base(r.URL.Path))
		if r.URL.Path != pagePath(page) {
			http.NotFound(w, r)
			return
		}
		text := fmt.Appendf(make([]byte, 0, 24<<10), "<!doctype html><title>Page %d</title><ul>", page)
		item := func(to int) {
			text = fmt.Appendf(text, "<li class=\"item\"><a href=%q>Page %d</a></li>\n", pagePath(to), to)
		}
		for to := range 40 {
			item(to)
		}
		for to := 10*page + 1; to <= 10*page+10 && to < pages; to++ {
			item(to)
		}
		random := rand.New(rand.NewPCG(uint64(page), 0))
		for range 30 {
			text = fmt.Appendf(text, "<p>%s<a href=%q title=\"More on this\">more</a>.</p>\n", paragraphs[random.IntN(len(paragraphs))], pagePath(random.IntN(pages)))
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
		_, _ = w.Write(text) // the client reports what it misses
	}
}

// fileSite serves pictures that do not compress, from albums of a hundred.
func fileSite(files int, size int64) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(strings.TrimSuffix(path.Base(r.URL.Path), ".jpg"))
		w.Header().Set("Content-Type", "text/html")
		switch {
		case r.URL.Path == "/":
			for first := 0; first < files; first += 100 {
				fmt.Fprintf(w, `<a href="/albums/%d">Album</a>`, first)
			}
		case strings.HasPrefix(r.URL.Path, "/albums/"):
			for i := number; i < min(number+100, files); i++ {
				fmt.Fprintf(w, `<img src="/pictures/%d.jpg">`, i)
			}
		case strings.HasPrefix(r.URL.Path, "/pictures/"):
			w.Header().Set("Content-Type", "image/jpeg")
			w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
			_, _ = io.CopyN(w, rand.NewChaCha8([32]byte{byte(number), byte(number >> 8)}), size) // the client reports what it misses
		default:
			http.NotFound(w, r)
		}
	}
}
