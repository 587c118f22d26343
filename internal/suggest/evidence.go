package suggest

import (
	"math"
	"slices"
	"strings"
)

// The clues that speak for or against a new page. Their weights are in weights.go.
const (
	always = iota
	oldWordsFound
	newWordsFound
	oldLeafFound
	newLeafFound
	oldNameFound
	newNameFound
	oldParentFound
	newParentFound
	sharedRarity
	sameName
	sameRareName
	sameSpelling
	sameParent
	sameWords
	similarLetters
	nameInName
	wholeOldName
	wholeNewName
	nameOfOldParent
	nameOfOldFolder
	oldNameAsFolder
	repeatedName
	folderOfOld
	sameFolder
	oldFolderItself
	otherFormat
	sameDownload
	numbersLost
	numbersAdded
	pagesBelow
	depthGained
	unknownWords
	// The clues from here on need the other old URLs' votes.
	leafWordsLost
	folderWordsLost
	leafWordsAdded
	folderWordsAdded
	folderChance
	folderLogChance
	branchLift
	graftChance
	graftLogChance
	pageChance
	rivalClaim
	// The rest are known only of the winner: the logarithm of its odds against all others, and against other pages.
	lead
	leadOverPages
	clues
)

// evidence holds the strength of each clue.
type evidence [clues]float64

func (e *evidence) weigh(weights *evidence) (score float64) {
	for clue := range e {
		score += e[clue] * weights[clue]
	}
	return score
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// compare gathers the clues that lie in the two URLs themselves.
func (s *site) compare(old, target *page) (e evidence) {
	e[always] = 1
	e[oldWordsFound], e[newWordsFound] = s.cover(old.words, target.words), s.cover(target.words, old.words)
	e[oldLeafFound], e[newLeafFound] = s.cover(old.leaf, target.words), s.cover(target.leaf, old.words)
	e[oldNameFound], e[newNameFound] = s.cover(old.last, target.last), s.cover(target.last, old.last)
	e[oldParentFound], e[newParentFound] = s.cover(old.parent, target.words), s.cover(target.parent, old.words)
	_, rarity := s.mass(old.leaf, target.leaf)
	e[sharedRarity] = math.Log1p(rarity)
	s.compareNames(old, target, &e)

	e[sameFolder] = truth(old.folder() == target.folder())
	e[oldFolderItself] = truth(slices.Contains(old.trail, target.self()))
	e[otherFormat] = truth(old.format != target.format)
	e[sameDownload] = truth(old.format != "" && old.format == target.format) * e[sameName]
	numbers := shared(old.numbers, target.numbers)
	e[numbersLost] = math.Log1p(float64(len(old.numbers) - numbers))
	e[numbersAdded] = truth(len(old.numbers) > numbers && len(target.numbers) > numbers)
	e[pagesBelow] = math.Log1p(float64(s.below[target.self()])) / 4
	e[depthGained] = float64(len(target.names)-len(old.names)) / 4
	for _, word := range old.last {
		e[unknownWords] += truth(len(s.holders[word]) == 0) / float64(len(old.last))
	}
	// A page whose name the new site has no word for is likely to have been folded into one above it.
	e[unknownWords] *= truth(s.below[target.self()] > 0)
	return e
}

func (s *site) compareNames(old, target *page, e *evidence) {
	name := target.name(0)
	if name == old.name(0) {
		e[sameName], e[sameSpelling] = 1, truth(old.spelling == target.spelling)
		e[sameRareName] = 1
		if name >= 0 {
			e[sameRareName] /= float64(len(s.holders[name]))
		}
	} else {
		e[nameOfOldParent] = truth(name == old.name(1))
		e[folderOfOld] = e[nameOfOldParent] * truth(s.below[target.self()] > 0 || target.name(1) == old.name(2))
		e[nameOfOldFolder] = truth(slices.Contains(old.names, name))
		e[oldNameAsFolder] = truth(slices.Contains(target.names, old.name(0)))
	}
	e[repeatedName] = truth((name == target.name(1)) != (old.name(0) == old.name(1)))
	e[sameParent] = truth(old.name(1) == target.name(1))
	e[sameWords] = truth(slices.Equal(old.words, target.words))
	e[similarLetters] = 2 * float64(shared(old.grams, target.grams)) / float64(len(old.grams)+len(target.grams)+1)
	e[nameInName] = truth(len(old.spelling) > 2 && strings.Contains(target.spelling, old.spelling))
	e[wholeOldName] = truth(shared(old.last, target.words) == len(old.last))
	e[wholeNewName] = truth(shared(target.last, old.words) == len(target.last))
}

// consult adds the clues that come from how the old URL's neighbours moved.
func (n *neighbours) consult(index int32, e *evidence) {
	old, target := n.old, &n.site.pages[index]
	for _, word := range old.words {
		if !slices.Contains(target.words, word) {
			e[either(old.leaf, word, leafWordsLost, folderWordsLost)] += n.site.rarity[word] * n.keeps(word)
		}
	}
	for _, word := range target.words {
		if !slices.Contains(old.words, word) {
			surprise := -math.Log(n.chance(habit{addsWord, word})+1e-3) / 7
			e[either(target.leaf, word, leafWordsAdded, folderWordsAdded)] += max(surprise, 0)
		}
	}
	for _, clue := range []int{leafWordsLost, folderWordsLost, leafWordsAdded, folderWordsAdded} {
		e[clue] = math.Log1p(e[clue])
	}
	folders := target.folders()
	for _, folder := range folders {
		lift := (n.chance(habit{landsUnder, folder}) + 0.02) / (n.site.share(folder) + 0.02)
		e[branchLift] += math.Log(lift) / float64(len(folders))
	}
	e[folderChance] = n.chance(habit{landsIn, target.folder()})
	e[folderLogChance] = math.Log(e[folderChance]+1e-3) / 7
	e[graftChance] = n.chance(habit{graftsOnto, graft(old, target)})
	e[graftLogChance] = math.Log(e[graftChance]+1e-3) / 7
	e[pageChance] = math.Sqrt(n.chance(habit{landsOn, target.self()}))
	e[rivalClaim] = n.rival(index)
}

func either(leaf []term, word term, inLeaf, inFolder int) int {
	if slices.Contains(leaf, word) {
		return inLeaf
	}
	return inFolder
}
