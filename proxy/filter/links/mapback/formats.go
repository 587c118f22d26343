package mapback

import "bytes"

// form reads "a=1&b=2".
type form struct {
	field   *field
	inValue bool
}

func (f *form) append(dst, piece []byte, final bool) []byte {
	for len(piece) > 0 {
		end := bytes.IndexByte(piece, '&')
		if !f.inValue {
			end = bytes.IndexAny(piece, "=&")
		}
		text, mark := cutAt(piece, end)
		if f.inValue {
			dst = f.field.append(dst, text, len(mark) > 0)
		} else {
			f.field.addToName(text)
			dst = append(dst, text...)
		}
		if len(mark) > 0 {
			f.inValue = mark[0] == '='
		}
		if string(mark) == "&" {
			f.field.name = f.field.name[:0]
		}
		dst, piece = append(dst, mark...), piece[len(text)+len(mark):]
	}
	if final {
		dst = f.field.append(dst, nil, true)
	}
	return dst
}

// cutAt returns the text before an index, and the one byte there. With -1, the text is the whole piece.
func cutAt(piece []byte, i int) (text, mark []byte) {
	if i < 0 {
		return piece, nil
	}
	return piece[:i], piece[i : i+1]
}

// json reads the strings of JSON. Keys are mapped too, since one may be a URL.
type json struct {
	field             *field
	inString, escaped bool
	// last holds the start of the last string, which a colon turns into the field's name.
	last []byte
}

func (j *json) append(dst, piece []byte, final bool) []byte {
	for len(piece) > 0 {
		var text, mark []byte
		if j.inString {
			text, mark = cutAt(piece, j.stringEnd(piece))
			j.last = append(j.last, text[:min(len(text), maxName-len(j.last))]...)
			dst = j.field.append(dst, text, len(mark) > 0)
			j.inString = len(mark) == 0
		} else {
			text, mark = cutAt(piece, bytes.IndexAny(piece, `":,`))
			dst = append(dst, text...)
			j.readMark(string(mark))
		}
		dst, piece = append(dst, mark...), piece[len(text)+len(mark):]
	}
	if final {
		dst = j.field.append(dst, nil, true)
	}
	return dst
}

func (j *json) readMark(mark string) {
	switch mark {
	case `"`:
		j.inString, j.last = true, j.last[:0]
	case ":":
		j.field.name = append(j.field.name[:0], j.last...)
	case ",":
		j.field.name = j.field.name[:0]
	}
}

// stringEnd returns the index of the first quote that is not escaped, or -1.
func (j *json) stringEnd(piece []byte) int {
	start := 0
	if j.escaped {
		start++
	}
	for {
		text, quote := cutAt(piece[start:], bytes.IndexByte(piece[start:], '"'))
		j.escaped = (len(text)-len(bytes.TrimRight(text, `\`)))%2 == 1
		switch start += len(text); {
		case quote == nil:
			return -1
		case !j.escaped:
			return start
		}
		start++
	}
}

// xml reads each tag, with the text after it, as a field. The element's name is the field's.
type xml struct {
	field  *field
	inName bool
}

func (x *xml) append(dst, piece []byte, final bool) []byte {
	for len(piece) > 0 {
		text, mark := cutAt(piece, bytes.IndexByte(piece, '<'))
		if x.inName {
			name, end := cutAt(text, bytes.IndexAny(text, "> \t\r\n"))
			x.field.addToName(name)
			x.inName = len(end) == 0
		}
		dst = x.field.append(dst, text, len(mark) > 0)
		if len(mark) > 0 {
			x.field.signed = x.field.signed || bytes.HasSuffix(x.field.name, []byte("SignatureValue"))
			x.field.name, x.inName = x.field.name[:0], true
			x.field.before = '<' // "</a>" is no path
		}
		dst, piece = append(dst, mark...), piece[len(text)+len(mark):]
	}
	if final {
		dst = x.field.append(dst, nil, true)
	}
	return dst
}
