package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxSnippet is the length limit of a snippet, in characters. It is OpenClaw's.
const MaxSnippet = 700

// Snippet returns the part of the chunk that holds the most of terms, and the numbers of its first and last lines.
func (c Chunk) Snippet(terms []string) (snippet string, first, last int) {
	start, end := 0, len(c.Text)
	if utf8.RuneCountInString(c.Text) > MaxSnippet {
		start, end = bestWindow(pieces(c.Text, terms))
	}
	snippet = strings.TrimRightFunc(c.Text[start:end], unicode.IsSpace)
	first = c.Line + strings.Count(c.Text[:start], "\n")
	return snippet, first, first + strings.Count(snippet, "\n")
}

// piece is a line, or part of a long one.
type piece struct {
	start, end int
	chars      int
	blank      bool
	terms      []int // the indexes of those that it holds
}

func pieces(text string, terms []string) (all []piece) {
	stems := make([]string, len(terms))
	for i, term := range terms {
		stems[i] = stem(term)
	}
	start := 0
	for line := range strings.Lines(text) {
		long := utf8.RuneCountInString(line) > MaxSnippet
		for line != "" {
			size := len(line)
			if long && size > MaxSnippet/3 {
				size = breakAt(line, MaxSnippet/3)
			}
			folded := fold(line[:size])
			p := piece{start: start, end: start + size, chars: utf8.RuneCountInString(line[:size]), blank: strings.TrimSpace(folded) == ""}
			for i, stem := range stems {
				if strings.Contains(folded, stem) {
					p.terms = append(p.terms, i)
				}
			}
			all, start, line = append(all, p), p.end, line[size:]
		}
	}
	return all
}

// stem drops an English ending. It only has to find again, within one chunk, what the index's stemmer matched.
func stem(term string) string {
	for _, ending := range []string{"ing", "ies", "ed", "es", "s", "e", "y"} {
		if rest, ok := strings.CutSuffix(term, ending); ok && len(rest) >= 3 {
			return rest
		}
	}
	return term
}

// bestWindow returns the offsets of the first run of pieces that fits in a snippet and scores best.
// A term scores once, and the higher the fewer pieces hold it.
func bestWindow(all []piece) (start, end int) {
	var holders [MaxTerms]int
	for _, p := range all {
		for _, term := range p.terms {
			holders[term]++
		}
	}
	best := -1
	for i, first := range all {
		if first.blank {
			continue
		}
		var seen [MaxTerms]bool
		score, chars, stop := 0, 0, first.end
		for _, p := range all[i:] {
			if chars += p.chars; chars > MaxSnippet {
				break
			}
			for _, term := range p.terms {
				if !seen[term] {
					seen[term], score = true, score+100+100/holders[term]
				}
			}
			stop = p.end
		}
		if score > best {
			best, start, end = score, first.start, stop
		}
	}
	return start, end
}
