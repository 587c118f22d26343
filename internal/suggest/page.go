package suggest

import (
	"path"
	"slices"
	"strings"
)

// Only the last segments of a path and the start of each are read, which bounds the work for one URL.
const (
	mostSegments   = 16
	longestSegment = 200
)

// page is a URL taken apart for comparing. In /shop/Tools.Hammer-XL.html the leaf is "Tools.Hammer-XL",
// and the names are shop, tools and hammerxl.
type page struct {
	// words, leaf, last and parent are sorted sets of words: of all, of the leaf, of the last name and of the one before.
	words, leaf, last, parent []term
	names                     []term
	// trail holds the root and then the path up to each name. Its last entry is the page itself.
	trail []term
	// spelling is the last name as it was written, and grams are its letters in sorted threes.
	spelling string
	grams    []uint32
	numbers  []term
	// format is the extension of a download, and empty for a web page.
	format string
}

var (
	pageExtensions = strings.Fields("asp aspx cfm cgi do htm html jsp md php php3 phtml pl shtml xhtml")
	fileExtensions = strings.Fields(`7z avi bmp css csv doc docx epub exe gif gz ico jpeg jpg js mov mp3 mp4 odp ods odt
		pdf png ppt pptx rtf svg tgz tif tiff txt wav webm webp woff woff2 xls xlsx xml zip`)
	indexNames = []string{"index", "default"}
)

// text is what can be read in a URL: its decoded path segments, and then those of its query's values.
type text struct {
	segments []string
	// inPath counts the segments that are the path's.
	inPath int
}

func (v *vocabulary) read(url text) page {
	p := page{trail: []term{v.term(folderKind, "")}}
	trail := ""
	for i, segment := range url.segments {
		segment, format := cutExtension(segment[:min(len(segment), longestSegment)])
		if i == url.inPath-1 {
			p.format = format
		}
		if segment == "" || i < len(url.segments)-mostSegments {
			continue
		}
		p.leaf = nil
		for _, name := range splitNames(segment) {
			p.parent, p.last, p.spelling = p.last, nil, name
			var letters string
			for _, run := range runs(name) {
				for _, word := range v.words(run) {
					id := v.term(wordKind, word)
					p.last, letters = append(p.last, id), letters+word
					if word[0] >= '0' && word[0] <= '9' {
						p.numbers = append(p.numbers, id)
					}
				}
			}
			trail += "/" + strings.ToLower(name)
			p.trail = append(p.trail, v.term(folderKind, trail))
			p.names = append(p.names, v.term(nameKind, letters))
			p.words, p.leaf = append(p.words, p.last...), append(p.leaf, p.last...)
		}
	}
	p.words, p.leaf, p.last, p.parent, p.numbers = set(p.words), set(p.leaf), set(p.last), set(p.parent), set(p.numbers)
	p.grams = trigrams(strings.ToLower(strings.Join(runs(p.spelling), "")))
	return p
}

// cutExtension drops the extensions of a segment, and all of an index document's name.
func cutExtension(segment string) (name, format string) {
	dotted := path.Ext(segment)
	extension := strings.ToLower(strings.TrimPrefix(dotted, "."))
	name = strings.TrimSuffix(segment, dotted)
	switch {
	case slices.Contains(fileExtensions, extension):
		name, _ = cutExtension(name)
		return name, extension
	case !slices.Contains(pageExtensions, extension):
		return segment, ""
	case slices.Contains(indexNames, strings.ToLower(name)):
		return "", ""
	}
	return name, ""
}

// splitNames splits a segment at the dots and colons that wikis use in place of folders.
func splitNames(segment string) []string {
	var names []string
	letters, start, named := []rune(segment), 0, false
	for i, r := range letters {
		separator := r == ':' || r == '.' && !decimalPoint(letters, i)
		if separator && named && i+1 < len(letters) {
			names, start = append(names, string(letters[start:i])), i+1
		}
		named = !separator
	}
	return append(names, string(letters[start:]))
}

func trigrams(text string) []uint32 {
	text = "^" + text + "$"
	grams := make([]uint32, 0, len(text))
	for i := 2; i < len(text); i++ {
		grams = append(grams, uint32(text[i-2])<<16|uint32(text[i-1])<<8|uint32(text[i]))
	}
	return set(grams)
}

func set[Member term | uint32](members []Member) []Member {
	slices.Sort(members)
	return slices.Compact(members)
}

// shared counts the members of both sorted sets.
func shared[Member term | uint32](a, b []Member) (count int) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case a[0] > b[0]:
			b = b[1:]
		default:
			a, b, count = a[1:], b[1:], count+1
		}
	}
	return count
}

// name returns the last name but back, or -1 past the root.
func (p *page) name(back int) term {
	if back >= len(p.names) {
		return -1
	}
	return p.names[len(p.names)-1-back]
}

func (p *page) self() term { return p.trail[len(p.trail)-1] }

// folders returns the trail without the page itself. The root is its own folder.
func (p *page) folders() []term { return p.trail[:max(len(p.trail)-1, 1)] }

func (p *page) folder() term { return p.folders()[len(p.folders())-1] }
