package urlmatch

import "waypost/urlmatch/regexindex"

// fewEntries is how many entries are quicker to try than to look up.
const fewEntries = 2

// bucket holds the entries of one path. Thousands may share it, told apart by their queries or their regexes.
type bucket[T any] struct {
	plain []*Entry[T]
	// byParameter files each entry under the rarest of its parameters.
	byParameter map[parameterKey][]*Entry[T]
	withRegex   []*Entry[T]
	regexes     *regexindex.Index
}

type parameterKey struct {
	name, value string
	anyValue    bool
}

func (p *parameterPattern) key() parameterKey {
	if p.value == nil || len(p.value.names) > 0 {
		return parameterKey{name: p.name, anyValue: true}
	}
	return parameterKey{name: p.name, value: p.value.prefix()}
}

// divide moves out of plain what an index can find.
func (b *bucket[T]) divide() {
	if len(b.plain) <= fewEntries {
		return
	}
	uses := map[parameterKey]int{}
	for _, entry := range b.plain {
		for _, parameter := range entry.Pattern.parameters {
			uses[parameter.key()]++
		}
	}
	entries := b.plain
	b.plain, b.byParameter = nil, map[parameterKey][]*Entry[T]{}
	var expressions []string
	for _, entry := range entries {
		key, rarest := parameterKey{}, len(entries)+1
		for _, parameter := range entry.Pattern.parameters {
			if count := uses[parameter.key()]; count < rarest {
				key, rarest = parameter.key(), count
			}
		}
		switch {
		case entry.Pattern.Regex != nil && rarest > fewEntries:
			b.withRegex, expressions = append(b.withRegex, entry), append(expressions, entry.Pattern.Regex.source)
		case rarest <= len(entries):
			b.byParameter[key] = append(b.byParameter[key], entry)
		default:
			b.plain = append(b.plain, entry)
		}
	}
	if len(expressions) > 0 {
		b.regexes = regexindex.New(expressions)
	}
}

func (b *bucket[T]) collect(u *URL, found []*Entry[T]) []*Entry[T] {
	if b == nil {
		return found
	}
	found = append(found, b.plain...)
	if len(b.byParameter) > 0 {
		found = b.collectByParameter(u.Query, found)
	}
	if b.regexes != nil {
		for _, i := range b.regexes.Candidates(u.Decoded(), make([]int32, 0, 16)) {
			found = append(found, b.withRegex[i])
		}
	}
	return found
}

func (b *bucket[T]) collectByParameter(query string, found []*Entry[T]) []*Entry[T] {
	// A query may repeat one parameter thousands of times; its entries are taken once.
	taken := map[*Entry[T]]bool{}
	for p := range Parameters(query) {
		name := DecodeQuery(p.Name)
		for _, key := range [...]parameterKey{{name: name, anyValue: true}, {name: name, value: DecodeQuery(p.Value)}} {
			if entries := b.byParameter[key]; len(entries) > 0 && !taken[entries[0]] {
				taken[entries[0]], found = true, append(found, entries...)
			}
		}
	}
	return found
}
