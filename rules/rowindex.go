package rules

import (
	"hash/maphash"
	"slices"

	"waypost/urlmatch"
)

// Rows are filed under a hash that all their near spellings share, so one table serves exact and near look-ups.
//
// A row without a query is filed under its page. A page may have a million rows with queries, so each of those is filed
// under its page plus its parameters. To know which of a request's parameters to add up, the first row with each set of
// names is filed once more, under the page's shapeKey.

const (
	shapeKey = 0x9e3779b97f4a7c15
	// maxCombinations bounds the look-ups for a request that repeats parameters.
	maxCombinations = 256
)

var hashSeed = maphash.MakeSeed()

func hashOf(key []byte) uint64 { return maphash.Bytes(hashSeed, key) }

// slotTable is an open-addressed multimap from hashes to records. A slot holds the top half of a hash and a recordID.
type slotTable struct {
	slots []uint64
	used  int
}

func tagOf(hash uint64) uint64 { return hash>>32 | 1 }

// home keeps slots in the order of their tags, so that growing is one pass from left to right.
func (t *slotTable) home(tag uint64) int { return int(tag * uint64(len(t.slots)) >> 32) }

func (t *slotTable) add(hash uint64, id recordID) {
	if t.used++; t.used*4 > len(t.slots)*3 {
		old := t.slots
		t.slots = make([]uint64, max(2*len(old), 16))
		for _, slot := range old {
			if slot != 0 {
				t.place(slot)
			}
		}
	}
	t.place(tagOf(hash)<<32 | uint64(id))
}

func (t *slotTable) place(slot uint64) {
	i := t.home(slot >> 32)
	for t.slots[i] != 0 {
		i = (i + 1) & (len(t.slots) - 1)
	}
	t.slots[i] = slot
}

// find appends the records filed under a hash, and now and then one that is not.
func (t *slotTable) find(hash uint64, ids []recordID) []recordID {
	if len(t.slots) == 0 {
		return ids
	}
	tag := tagOf(hash)
	for i := t.home(tag); t.slots[i] != 0; i = (i + 1) & (len(t.slots) - 1) {
		if t.slots[i]>>32 == tag {
			ids = append(ids, recordID(t.slots[i]))
		}
	}
	return ids
}

func (s *rowStore) keyOf(key []byte, normal string) []byte {
	return s.speller.AppendKey(key, s.speller.Text(normal))
}

// term is a query parameter, as hashes of its near spelling.
type term struct {
	name, whole uint64
	hasValue    bool
}

func (s *rowStore) termsOf(query string, terms []term) []term {
	key := make([]byte, 0, 128)
	for p := range urlmatch.Parameters(query) {
		key = urlmatch.AppendFold(key[:0], s.speller.Text(urlmatch.DecodeQuery(p.Name)))
		name := hashOf(key)
		key = urlmatch.AppendFold(append(key, '='), s.speller.Text(urlmatch.DecodeQuery(p.Value)))
		terms = append(terms, term{name, hashOf(key), p.HasValue})
	}
	return terms
}

// sumOf returns what a row's parameters add to its hash, and a hash of its shape. Of the parameters without a value,
// such as the one in "?1234", the lowest counts, and its name is no part of the shape.
func sumOf(terms []term) (sum, shape uint64) {
	var flag uint64
	for _, t := range terms {
		if t.hasValue {
			sum, shape = sum+t.whole, shape+t.name
		} else if flag == 0 || t.name < flag {
			flag = t.name
		}
	}
	return sum + flag, shape + min(flag, 1)
}

// add stores a row, unless it repeats or contradicts one that it then returns.
func (s *rowStore) add(r *row) (earlier row, found bool) {
	group := s.groupID(rowGroup{r.route, r.site})
	page := s.hostSeeds[r.site.Host] + hashOf(s.keyOf(make([]byte, 0, 256), r.path))
	var sum, shape uint64
	if r.query != "" {
		sum, shape = sumOf(s.termsOf(r.query, make([]term, 0, 8)))
	}
	for _, id := range s.slots.find(page+sum, make([]recordID, 0, 8)) {
		if other := s.read(id); other.sameURL(r) {
			return other, true
		}
	}
	id := s.write(r, group)
	s.slots.add(page+sum, id)
	if r.query != "" && !slices.ContainsFunc(s.slots.find(page+shapeKey, make([]recordID, 0, 8)), func(id recordID) bool {
		_, other := sumOf(s.termsOf(s.read(id).query, make([]term, 0, 8)))
		return other == shape
	}) {
		s.slots.add(page+shapeKey, id)
		s.hasQueries = true
	}
	return row{}, false
}

func (r *row) sameURL(other *row) bool {
	same := other.route.sameSpelling()
	return r.anchor == other.anchor && same(r.path, other.path) && r.site == other.site &&
		(r.route == other.route || !r.route.conditional() && !other.route.conditional()) &&
		urlmatch.QueryIncludes(r.query, other.query, same) && urlmatch.QueryIncludes(other.query, r.query, same)
}

// near appends the rows whose page has this key and whose query the URL has, in any near spelling. A few others may come
// with them, so the caller compares the paths.
func (s *rowStore) near(key []byte, u *urlmatch.URL, port int, rows []row) []row {
	ids, page := make([]recordID, 0, 8), hashOf(key)
	for _, seed := range s.seedsOf(u.Host, make([]uint64, 0, 2)) {
		ids = s.slots.find(seed+page, ids)
		if s.hasQueries && u.Query != "" {
			ids = s.findByQuery(seed+page, u.Query, ids)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if r := s.read(id); r.site.Matches(u, port) && urlmatch.QueryIncludes(u.Query, r.query, s.speller.SameText) {
			rows = append(rows, r)
		}
	}
	return rows
}

func (s *rowStore) findByQuery(page uint64, query string, ids []recordID) []recordID {
	shapes := s.slots.find(page+shapeKey, make([]recordID, 0, 8))
	if len(shapes) == 0 {
		return ids
	}
	offered := s.termsOf(query, make([]term, 0, 16))
	for _, shape := range shapes {
		sums, hasFlag := []uint64{page}, false
		for _, wanted := range s.termsOf(s.read(shape).query, make([]term, 0, 8)) {
			if wanted.hasValue || !hasFlag {
				sums, hasFlag = extend(sums, wanted, offered), hasFlag || !wanted.hasValue
			}
		}
		for _, sum := range sums {
			ids = s.slots.find(sum, ids)
		}
	}
	return ids
}

// extend returns each sum plus each of the request's parameters that could be the wanted one.
func extend(sums []uint64, wanted term, offered []term) []uint64 {
	var extended []uint64
	for _, sum := range sums {
		for _, t := range offered {
			switch {
			case len(extended) == maxCombinations:
				return extended
			case !wanted.hasValue:
				extended = append(extended, sum+t.name)
			case t.name == wanted.name:
				extended = append(extended, sum+t.whole)
			}
		}
	}
	return extended
}

// mayHold is a quick test for whether any row could answer a URL.
func (s *rowStore) mayHold(u *urlmatch.URL) bool {
	return s.prefixCount > 0 || s.mayHoldExact(u.Host, u.Normal)
}

func (s *rowStore) mayHoldExact(host, normal string) bool {
	page, ids := hashOf(s.keyOf(make([]byte, 0, 256), normal)), make([]recordID, 0, 8)
	for _, seed := range s.seedsOf(host, make([]uint64, 0, 2)) {
		if len(s.slots.find(seed+page, ids)) > 0 || s.hasQueries && len(s.slots.find(seed+page+shapeKey, ids)) > 0 {
			return true
		}
	}
	return false
}

// seedsOf appends the seeds of the rows that answer on a host: its own, and those for any host.
func (s *rowStore) seedsOf(host string, seeds []uint64) []uint64 {
	if seed, known := s.hostSeeds[host]; known {
		seeds = append(seeds, seed)
	}
	if seed, known := s.hostSeeds[""]; known && host != "" {
		seeds = append(seeds, seed)
	}
	return seeds
}
