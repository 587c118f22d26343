package main

import (
	"archive/zip"
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// writeArchive writes a WACZ file of small pages, and a rule that serves it. Compressing each record, as freeze does,
// would take minutes, and a load reads only the index.
func writeArchive(dir string, size int) error {
	file, err := os.Create(filepath.Join(dir, "site.wacz"))
	if err != nil {
		return err
	}
	const response = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\nAn old page"
	packed := zip.NewWriter(file)
	for _, name := range []string{"archive/data.warc", "indexes/index.cdxj"} {
		member, err := packed.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err != nil {
			return errors.Join(err, file.Close())
		}
		out, offset := bufio.NewWriterSize(member, 1<<20), 0
		for i := range size {
			target := fmt.Sprintf("/wiki/Topic%d/Page-%d.html", i%97, i)
			if i%2 == 1 {
				target = fmt.Sprintf("/wiki/index.php?title=Page_%d&lang=en", i)
			}
			record := fmt.Sprintf("WARC/1.1\r\nWARC-Type: response\r\nWARC-Target-URI: http://old.example.org%s\r\nContent-Length: %d\r\n\r\n%s\r\n\r\n",
				target, len(response), response)
			if strings.HasSuffix(name, ".warc") {
				_, _ = out.WriteString(record) // Flush reports it
			} else {
				fmt.Fprintf(out, `org,example,old)%s 20270101000000 {"url":"http://old.example.org%s","mime":"text/html","status":"200",`+
					`"digest":"sha256:%064x","length":"%d","offset":"%d","filename":"data.warc"}`+"\n", target, target, i, len(record), offset)
			}
			offset += len(record)
		}
		if err := out.Flush(); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(packed.Close(), file.Close(), writeFile(dir, "waypost.toml", `rule = [{ from = "/wiki/*", archive = "site.wacz" }]`))
}
