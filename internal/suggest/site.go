package suggest

import (
	"cmp"
	"math"
	"slices"
)

const (
	// searchBudget bounds the index entries that are read for one old URL, so that time grows with the lists' sum.
	searchBudget = 2500
	// searchResults is how many pages a search gives for a closer look.
	searchResults = 50
)

// site is the list of new pages, indexed by term.
type site struct {
	pages []page
	// holders lists the pages that hold each word or name.
	holders [][]int32
	// below counts the pages under each folder at any depth, and within those right in it.
	below, within []int32
	// pageAt is the page at each folder, or -1.
	pageAt []int32
	// rarity is each word's and name's inverse document frequency, from 0 to 1.
	rarity []float64
	// leafMass is the summed rarity of each page's leaf.
	leafMass []float64
}

func newSite(pages []page, terms int) *site {
	s := &site{
		pages: pages, holders: make([][]int32, terms), below: make([]int32, terms), within: make([]int32, terms),
		pageAt: slices.Repeat([]int32{-1}, terms), rarity: make([]float64, terms), leafMass: make([]float64, len(pages)),
	}
	for i := range pages {
		for _, t := range searchTerms(&pages[i], 1) {
			s.holders[t] = append(s.holders[t], int32(i))
		}
		for _, folder := range pages[i].folders() {
			s.below[folder]++
		}
		s.within[pages[i].folder()]++
		if self := pages[i].self(); s.pageAt[self] < 0 {
			s.pageAt[self] = int32(i)
		}
	}
	all := float64(len(pages) + 1)
	for t, holders := range s.holders {
		s.rarity[t] = math.Log(all/float64(max(len(holders), 1))) / math.Log(all)
	}
	for i := range pages {
		s.leafMass[i], _ = s.mass(pages[i].leaf, nil)
	}
	return s
}

func searchTerms(p *page, names int) []term {
	return slices.Concat(p.words, p.names[max(len(p.names)-names, 0):])
}

// mass returns the summed rarity of words, and of those among them that are also in others.
func (s *site) mass(words, others []term) (all, found float64) {
	for _, word := range words {
		all += s.rarity[word]
		for len(others) > 0 && others[0] < word {
			others = others[1:]
		}
		if len(others) > 0 && others[0] == word {
			found += s.rarity[word]
		}
	}
	return all, found
}

// cover is the share of words, by rarity, that are in others.
func (s *site) cover(words, others []term) float64 {
	all, found := s.mass(words, others)
	return found / (all + 1e-3)
}

// share is how much of the site holds a term or lies under it.
func (s *site) share(t term) float64 {
	return (float64(len(s.holders[t])) + float64(s.below[t]) + 0.5) / float64(len(s.pages)+1)
}

// search finds the pages that share most with old, reading the rarest terms first. scores is zeroed scratch space.
func (s *site) search(old *page, scores []float32) []int32 {
	terms := searchTerms(old, 2)
	slices.SortStableFunc(terms, func(a, b term) int { return cmp.Compare(len(s.holders[a]), len(s.holders[b])) })
	var seen []int32
	budget := searchBudget
	for _, t := range terms {
		holders := s.holders[t]
		if len(holders) > budget {
			if len(seen) >= searchResults {
				break
			}
			holders = holders[:budget]
		}
		budget -= len(holders)
		weight := float32(s.rarity[t]) + 1e-3
		if t == old.name(0) || slices.Contains(old.leaf, t) {
			weight *= 2
		}
		for _, i := range holders {
			if scores[i] == 0 {
				seen = append(seen, i)
			}
			scores[i] += weight
		}
	}
	rough := make([]candidate, 0, 3*searchResults+1)
	for _, i := range seen {
		rough = keepBest(rough, candidate{page: i, score: float64(scores[i]) - 0.3*s.leafMass[i]}, 3*searchResults)
		scores[i] = 0
	}
	best := make([]candidate, 0, searchResults+1)
	for _, c := range rough {
		p := &s.pages[c.page]
		c.score = s.cover(old.words, p.words) + s.cover(old.leaf, p.words) + s.cover(p.words, old.words) + s.cover(p.leaf, old.words)
		best = keepBest(best, c, searchResults)
	}
	return pagesOf(best)
}

// candidate is a new page that an old URL may have become.
type candidate struct {
	page  int32
	score float64
}

// keepBest adds c to a list that holds at most limit candidates, best first. A tie goes to the earlier.
func keepBest(best []candidate, c candidate, limit int) []candidate {
	if len(best) == limit && c.score <= best[limit-1].score {
		return best
	}
	at, _ := slices.BinarySearchFunc(best, c.score, func(other candidate, score float64) int {
		if other.score >= score {
			return -1
		}
		return 1
	})
	best = slices.Insert(best, at, c)
	return best[:min(len(best), limit)]
}

func pagesOf(candidates []candidate) []int32 {
	pages := make([]int32, len(candidates))
	for i, c := range candidates {
		pages[i] = c.page
	}
	return pages
}
