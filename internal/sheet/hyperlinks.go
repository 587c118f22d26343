package sheet

import (
	"archive/zip"
	"encoding/xml"
	"path"
	"regexp"
	"strings"

	"github.com/xuri/excelize/v2"
)

var hyperlinkFormula = regexp.MustCompile(`(?i)^=?HYPERLINK\(\s*"([^"]*)"\s*[,;)]`)

// hyperlinks holds the links of one worksheet, read when the first is asked for. excelize is not used here because
// it drops a link's anchor, and searches all links for each cell.
type hyperlinks struct {
	archive *zip.Reader
	sheet   string
	byCell  map[string]string
}

// URL returns the cell, or where it shows a label in place of a URL, the address that it links to. A URL that is shown
// wins, since a spreadsheet keeps the old link when the text is edited.
func (r *Row) URL(column int) []byte {
	cell := r.Cell(column)
	if r.links == nil || len(cell) == 0 || LooksLikeURL(cell) {
		return cell
	}
	if r.links.byCell == nil {
		r.links.load()
	}
	name, _ := excelize.CoordinatesToCellName(column+1, r.Line) // A cell that was read has a name.
	if target := r.links.byCell[name]; target != "" {
		return trim([]byte(target))
	}
	return cell
}

func (h *hyperlinks) load() {
	h.byCell = map[string]string{}
	part := h.worksheetPart()
	var worksheet struct {
		Cells []struct {
			Name    string `xml:"r,attr"`
			Formula string `xml:"f"`
		} `xml:"sheetData>row>c"`
		Links []struct {
			Cell   string `xml:"ref,attr"`
			ID     string `xml:"id,attr"`
			Anchor string `xml:"location,attr"`
		} `xml:"hyperlinks>hyperlink"`
	}
	decodePart(h.archive, part, &worksheet)
	for _, cell := range worksheet.Cells {
		if found := hyperlinkFormula.FindStringSubmatch(cell.Formula); found != nil {
			h.byCell[cell.Name] = found[1]
		}
	}
	targets := h.relationships(part)
	for _, link := range worksheet.Links {
		target := targets[link.ID]
		if target != "" && link.Anchor != "" {
			target += "#" + link.Anchor
		}
		h.byCell[link.Cell] = target
	}
}

func (h *hyperlinks) worksheetPart() string {
	const workbookPart = "xl/workbook.xml"
	var workbook struct {
		Sheets []struct {
			Name string `xml:"name,attr"`
			ID   string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	decodePart(h.archive, workbookPart, &workbook)
	for _, sheet := range workbook.Sheets {
		if sheet.Name == h.sheet {
			target := h.relationships(workbookPart)[sheet.ID]
			if rooted, ok := strings.CutPrefix(target, "/"); ok {
				return rooted
			}
			return path.Join("xl", target)
		}
	}
	return ""
}

// relationships returns what a part of the workbook refers to, by id.
func (h *hyperlinks) relationships(part string) map[string]string {
	var list struct {
		Items []struct {
			ID     string `xml:"Id,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	decodePart(h.archive, path.Join(path.Dir(part), "_rels", path.Base(part)+".rels"), &list)
	targets := make(map[string]string, len(list.Items))
	for _, item := range list.Items {
		targets[item.ID] = item.Target
	}
	return targets
}

// decodePart reads what it can. A link that is lost leaves its label, which no caller takes for a URL.
func decodePart[T any](archive *zip.Reader, part string, into *T) {
	if file, err := archive.Open(part); err == nil {
		defer file.Close()
		_ = xml.NewDecoder(file).Decode(into)
	}
}
