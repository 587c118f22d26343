package docroot

import (
	"bytes"
	"hash/maphash"
	"io"
	"path"
	"regexp"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

// plainExtensions say nothing of what a file holds, so its first bytes are looked at.
var plainExtensions = setOf("txt dat data asc list lst user users pass pw auth")

var privateContent = []struct {
	kind string
	*regexp.Regexp
}{
	{aKey, regexp.MustCompile(`^\s*(-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File)`)},
	{aPasswordFile, regexp.MustCompile(`^(#.*\n|\s)*[^\s:]+:(\$(apr1|2[abxy]|[156y])\$|\{S?SHA\})`)},
	{aDatabase, regexp.MustCompile(`^(SQLite format 3\x00|PGDMP|(--\s+)+(MySQL dump|MariaDB dump|phpMyAdmin SQL Dump|PostgreSQL database dump))`)},
	{aDatabase, regexp.MustCompile(`(?s)^\x7fELF.{12}\x04\x00`)}, // a program's memory, dumped as "core"
	{aSource, regexp.MustCompile(`^<\?php\s`)},
}

// publicKeyContent matches what shares the extensions of keys: certificates, public keys and Keynote's slides.
var publicKeyContent = regexp.MustCompile(`^PK\x03\x04|-----BEGIN (CERTIFICATE|X509 CRL|(PGP |RSA )?PUBLIC KEY)`)

var (
	// settingsName matches names that a server's settings share with those that a page loads. Translations have them too.
	settingsName = regexp.MustCompile(`(?i)^(.*[-_.])?(config(uration)?|settings|parameters|context|database|db)([-_.].*)?\.(json|xml)$`)
	translations = regexp.MustCompile(`(?i)/(locales?|i18n|l10n|lang(uage)?s?|translations?)/([^/]*/)?$`)
	// filledSecret matches a password that has a value: in JSON, an element, an attribute, a connection string or a URL.
	filledSecret = regexp.MustCompile(`(?i)(passw(or)?d|(\b|_|db)(pass|pwd)|secret(_?key)?)` +
		`("\s*:\s*"[^"]|"\s+value\s*=\s*"[^"]|>\s*(<!\[CDATA\[)?[^<\s\]]|=["']?[^"'\s;&<])|://[^\s"'/:@]+:[^\s"'/@]+@`)
)

// searchedSettings has the result of filledSecret by a content's hash. A search of 64 KB takes ten milliseconds.
var (
	searchedSettings, _ = lru.New[uint64, bool](4096) // Only a size below 1 fails.
	contentSeed         = maphash.MakeSeed()
)

func holdsSecret(content []byte) bool {
	hash := maphash.Bytes(contentSeed, content)
	found, known := searchedSettings.Get(hash)
	if !known {
		found = filledSecret.Match(content)
		searchedSettings.Add(hash, found)
	}
	return found
}

// kindByContent decides what the name leaves open: "ca.pem" may be public, and "users.txt" may hold passwords.
// The folder is the file's, without those above the served one.
func kindByContent(n *node, folder, name string) string {
	byName, extension := privateKind(folder, name), Extension(n.name)
	switch {
	case byName == aKey && (extension == "pem" || extension == "key"), byName == "" && (extension == "crt" || extension == "cer"):
		const most = 1 << 20 // A key may follow any number of certificates.
		content := readStart(n, most)
		isWhole := n.size <= most || bytes.HasPrefix(content, []byte("PK"))
		if bytes.Contains(content, []byte("PRIVATE KEY")) {
			return aKey
		}
		if isWhole && publicKeyContent.Match(content) {
			return ""
		}
	case byName == "" && (extension == "json" || extension == "xml") && settingsName.MatchString(n.name):
		if !translations.MatchString(folder) && holdsSecret(readStart(n, 64<<10)) {
			return aSettingsFile
		}
	case byName == "" && extension == "war": // "shop.war" is a download, unless it has been unpacked as "shop"
		if _, err := stat(strings.TrimSuffix(n.realPath, path.Ext(n.realPath)) + "/WEB-INF"); err == nil {
			return aSource
		}
	case byName == "" && (extension == "" || plainExtensions[extension]):
		return kindOfContent(readStart(n, 256))
	}
	return byName
}

func kindOfContent(start []byte) string {
	for _, pattern := range privateContent {
		if pattern.Match(start) {
			return pattern.kind
		}
	}
	return ""
}

// readStart returns nothing for a file that cannot be read. Serving it then reports the error.
func readStart(n *node, most int64) []byte {
	if n.size == 0 {
		return nil
	}
	file, _, err := kept.open(n)
	if err != nil {
		return nil
	}
	defer file.release()
	content, _ := io.ReadAll(io.NewSectionReader(file, 0, most))
	return content
}
