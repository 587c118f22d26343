package sheet

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"

	"github.com/xuri/excelize/v2"
)

// readWorkbook yields the rows of every worksheet, hidden ones too.
func readWorkbook(from io.Reader, maxSize int64, yield func(*Row, *Error) bool) {
	if err := eachWorksheet(from, maxSize, yield); err != nil {
		yield(nil, &Error{Message: "cannot read the workbook: " + err.Error(), Hint: "save it again as .xlsx or CSV"})
	}
}

func eachWorksheet(from io.Reader, maxSize int64, yield func(*Row, *Error) bool) error {
	packed, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return err
	}
	// Equal limits keep excelize from making temporary files, which a confined server may not be able to.
	book, err := excelize.OpenReader(bytes.NewReader(packed),
		excelize.Options{UnzipSizeLimit: orDefault(maxSize), UnzipXMLSizeLimit: orDefault(maxSize)})
	if err != nil {
		return err
	}
	defer book.Close()
	if len(book.GetSheetList()) == 0 {
		return errors.New("it has no worksheet")
	}
	for _, name := range book.GetSheetList() {
		rows, err := book.Rows(name)
		if err != nil {
			return err
		}
		row := Row{Sheet: name, links: &hyperlinks{archive: archive, sheet: name}}
		if more, err := eachRow(rows, &row, yield); !more || err != nil {
			return err
		}
	}
	return nil
}

func orDefault(maxSize int64) int64 {
	if maxSize > 0 {
		return maxSize
	}
	return excelize.UnzipSizeLimit
}

func eachRow(rows *excelize.Rows, row *Row, yield func(*Row, *Error) bool) (more bool, err error) {
	defer rows.Close()
	for rows.Next() {
		row.Line++
		values, err := rows.Columns(excelize.Options{RawCellValue: true})
		if err != nil {
			return false, err
		}
		row.Cells = row.Cells[:0]
		for _, value := range values {
			row.Cells = append(row.Cells, trim([]byte(value)))
		}
		if !isSkipped(row.Cells) && !yield(row, nil) {
			return false, nil
		}
	}
	return true, rows.Error()
}
