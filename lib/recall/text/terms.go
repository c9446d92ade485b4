package text

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// MaxTerms is how many terms of a question count. The rest are dropped.
const MaxTerms = 64

// filler is the words that make a question, and say nothing of its subject.
const filler = " a about after all also am an and any are as at be been before being but by can could d did do does doing" +
	" for from get got had has have he her him his how i if in into is it its just ll m me my of on or our re s she should" +
	" so some t than that the their them then there these they this those to us ve was we were what when where which while" +
	" who whom whose why will with would you your 什么 怎么 为什 如何 哪里 哪个 哪些 是什 我们 我的 是否 "

// unspaced reports whether r is of a script that does not put a space after each word.
func unspaced(r rune) bool {
	return r >= 0x0e00 && unicode.IsLetter(r) && (r == 'ー' ||
		unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

// Indexable returns text as FTS5's unicode61 tokenizer should see it. That would take a run of Chinese for
// one word. Here each character becomes a word, so a phrase finds a real word of any length.
func Indexable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range norm.NFKC.String(text) {
		if unspaced(r) {
			b.WriteByte(' ')
			b.WriteRune(r)
			r = ' '
		}
		b.WriteRune(r)
	}
	return b.String()
}

// Terms returns what to look for to answer a question: its words in lower case, and each pair of neighbours
// in an unspaced script. Filler is dropped, unless there is nothing else.
func Terms(question string) []string {
	var all []string
	for word := range strings.FieldsFuncSeq(fold(question), func(r rune) bool { return !inWord(r) }) {
		all = appendTerms(all, []rune(word))
	}
	if telling := distinct(all, isFiller); len(telling) > 0 {
		return telling
	}
	return distinct(all, func(string) bool { return false })
}

func fold(text string) string { return strings.ToLower(norm.NFKC.String(text)) }

func inWord(r rune) bool { return unicode.In(r, unicode.L, unicode.N, unicode.M) }

func isFiller(term string) bool { return strings.Contains(filler, " "+term+" ") }

// appendTerms adds the terms of a word, which may change script on the way, as "用Go写的" does.
func appendTerms(terms []string, word []rune) []string {
	for len(word) > 0 {
		paired := unspaced(word[0])
		end := slices.IndexFunc(word, func(r rune) bool { return unspaced(r) != paired && !unicode.IsMark(r) })
		if end < 0 {
			end = len(word)
		}
		run := word[:end]
		if word = word[end:]; paired {
			run = slices.DeleteFunc(run, unicode.IsMark) // the tokenizer drops them too
		}
		if !paired || len(run) == 1 {
			terms = append(terms, string(run))
		}
		for i := 1; paired && i < len(run); i++ {
			terms = append(terms, string(run[i-1:i+1]))
		}
	}
	return terms
}

func distinct(all []string, drop func(string) bool) (terms []string) {
	for _, term := range all {
		if len(terms) < MaxTerms && !drop(term) && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	return terms
}

// Phrase returns the FTS5 query for one of [Terms]. A term holds no quote, so it cannot become syntax.
func Phrase(term string) string { return `"` + Indexable(term) + `"` }
