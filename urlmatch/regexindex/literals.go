package regexindex

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

// The start and the end of the subject are spelled as bytes that UTF-8 never has, so that "^/a$" is a literal too.
const (
	startMark = "\xfe"
	endMark   = "\xff"
)

const (
	// maxProduct bounds the spellings that two choices in a row, such as "(a|b)(c|d)", multiply to.
	maxProduct = 16
	// maxExtended bounds the spellings to which a single literal is joined.
	maxExtended = 256
	// maxClass bounds the letters of a class that is spelled out.
	maxClass = 4
)

// A clause is a sorted set of case-folded literals, of which a match contains at least one.
type clause []string

// shape is what is known of the text that part of an expression matches.
type shape struct {
	// spellings is every text that it can match, or nil if there are too many.
	spellings clause
	// clauses all hold for each match.
	clauses []clause
}

func requirements(expression string) []clause {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil
	}
	return shapeOf(parsed).required()
}

func (s shape) required() []clause {
	if s.spellings == nil {
		return s.clauses
	}
	for _, spelling := range s.spellings {
		if withoutMarks(spelling) == "" && spelling != startMark+endMark {
			return nil
		}
	}
	return []clause{s.spellings}
}

func shapeOf(re *syntax.Regexp) shape {
	switch re.Op {
	case syntax.OpLiteral:
		return shape{spellings: clause{strings.Map(fold, string(re.Rune))}}
	case syntax.OpCharClass:
		return shape{spellings: classSpellings(re.Rune)}
	case syntax.OpBeginText:
		return shape{spellings: clause{startMark}}
	case syntax.OpEndText:
		return shape{spellings: clause{endMark}}
	case syntax.OpEmptyMatch, syntax.OpBeginLine, syntax.OpEndLine, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		return shape{spellings: clause{""}}
	case syntax.OpCapture, syntax.OpConcat:
		return sequenceShape(flatten(re, nil))
	case syntax.OpAlternate:
		return choiceShape(re.Sub)
	case syntax.OpQuest:
		if inner := shapeOf(re.Sub[0]).spellings; inner != nil {
			return shape{spellings: distinct(append(inner, ""))}
		}
	case syntax.OpPlus, syntax.OpRepeat:
		if re.Op == syntax.OpPlus || re.Min > 0 {
			return shape{clauses: shapeOf(re.Sub[0]).required()}
		}
	}
	return shape{}
}

func classSpellings(ranges []rune) (letters clause) {
	for i := 0; i < len(ranges); i += 2 {
		for r := ranges[i]; r <= ranges[i+1]; r++ {
			if letters = distinct(append(letters, string(fold(r)))); len(letters) > maxClass {
				return nil
			}
		}
	}
	return letters
}

// flatten lists the parts of a sequence without its groups, so that literals join across parentheses.
func flatten(re *syntax.Regexp, parts []*syntax.Regexp) []*syntax.Regexp {
	if re.Op != syntax.OpCapture && re.Op != syntax.OpConcat {
		return append(parts, re)
	}
	for _, sub := range re.Sub {
		parts = flatten(sub, parts)
	}
	return parts
}

func sequenceShape(parts []*syntax.Regexp) shape {
	var clauses []clause
	run, whole := clause{""}, true
	for _, part := range parts {
		next := shapeOf(part)
		if joined := product(run, next.spellings); joined != nil {
			run = joined
			continue
		}
		whole = false
		clauses = append(append(clauses, shape{spellings: run}.required()...), next.clauses...)
		if run = next.spellings; run == nil {
			run = clause{""}
		}
	}
	if whole {
		return shape{spellings: run}
	}
	return shape{clauses: append(clauses, shape{spellings: run}.required()...)}
}

// product returns each of a followed by each of b, or nil if they are too many.
func product(a, b clause) (joined clause) {
	if count := len(a) * len(b); count > maxExtended || count > maxProduct && min(len(a), len(b)) > 1 {
		return nil
	}
	for _, first := range a {
		for _, second := range b {
			joined = append(joined, join(first, second))
		}
	}
	return distinct(joined)
}

// join keeps one mark at each end. A mark with text on its far side can never match, so moving it loses nothing.
func join(first, second string) string {
	text := withoutMarks(first) + withoutMarks(second)
	if strings.HasPrefix(first, startMark) || strings.HasPrefix(second, startMark) {
		text = startMark + text
	}
	if strings.HasSuffix(first, endMark) || strings.HasSuffix(second, endMark) {
		text += endMark
	}
	return text
}

func withoutMarks(literal string) string {
	return strings.TrimSuffix(strings.TrimPrefix(literal, startMark), endMark)
}

// choiceShape joins one clause from each branch. Which is rarest is not yet known, so it offers the first, the last
// and the longest.
func choiceShape(branches []*syntax.Regexp) shape {
	var spellings, first, last, longest clause
	spelled, required := true, true
	for _, branch := range branches {
		s := shapeOf(branch)
		spelled = spelled && s.spellings != nil
		spellings = append(spellings, s.spellings...)
		clauses := s.required()
		if required = required && len(clauses) > 0; required {
			first, last = append(first, clauses[0]...), append(last, clauses[len(clauses)-1]...)
			longest = append(longest, slices.MaxFunc(clauses, func(a, b clause) int { return cmp.Compare(a.shortest(), b.shortest()) })...)
		}
	}
	switch {
	case spelled:
		return shape{spellings: distinct(spellings)}
	case required:
		return shape{clauses: slices.CompactFunc([]clause{distinct(first), distinct(longest), distinct(last)}, slices.Equal)}
	}
	return shape{}
}

func (c clause) shortest() int {
	return len(slices.MinFunc(c, func(a, b string) int { return cmp.Compare(len(a), len(b)) }))
}

func distinct(literals []string) []string {
	slices.Sort(literals)
	return slices.Compact(literals)
}

// fold returns the lowest of the runes that (?i) takes for r, which for an ASCII letter is its capital.
func fold(r rune) rune {
	lowest := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		lowest = min(lowest, other)
	}
	return lowest
}
