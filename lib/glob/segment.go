package glob

import (
	"slices"
	"strings"
	"unicode/utf16"
)

// segment matches one name. Its states form a graph, and each is tried at most once at each position.
// Text is in UTF-16 code units, because that is what ? matches in JavaScript.
type segment struct {
	literal string // the whole segment, if it has no wildcard
	start   *state
	states  int
}

// state is a step of a segment. The nil state is the end of the name.
type state struct {
	id       int
	op       op
	unit     uint16 // literal
	class    class  // oneOf
	branches []*state
	next     *state
}

type op byte

const (
	literal op = iota
	oneOf      // ? and [a-c]
	star
	fork    // go on by any of the branches
	exclude // go on by next if no branch matches
)

func compileSegment(text string) *segment {
	if !strings.ContainsAny(text, `*?[(\`) {
		return &segment{literal: text}
	}
	s := &segment{}
	s.start = s.compile(utf16.Encode([]rune(text)), nil)
	return s
}

func (s *segment) add(st state) *state {
	st.id = s.states
	s.states++
	return &st
}

// compile returns the state that matches text and then goes on to next.
func (s *segment) compile(text []uint16, next *state) *state {
	if len(text) == 0 {
		return next
	}
	if choices, n := extglobAt(text); n > 0 {
		return s.compileExtglob(text[0], choices, s.compile(text[n:], next))
	}
	st, n := state{unit: text[0]}, 1
	switch text[0] {
	case '*':
		st.op = star
	case '?':
		st.op, st.class = oneOf, class{negated: true}
	case '[':
		if c, size := classAt(text); size > 0 {
			st.op, st.class, n = oneOf, c, size
			if unit, ok := c.single(); ok {
				st.op, st.unit = literal, unit // so [.] spells a dot
			}
		}
	case '\\':
		n = min(2, len(text))
		st.unit = text[n-1]
	}
	st.next = s.compile(text[n:], next)
	return s.add(st)
}

func (s *segment) compileExtglob(kind uint16, choices [][]uint16, next *state) *state {
	group, after := s.add(state{op: fork}), next
	if kind == '*' || kind == '+' {
		after = s.add(state{op: fork, branches: []*state{next, group}})
	}
	for _, choice := range choices {
		group.branches = append(group.branches, s.compile(choice, after))
	}
	switch kind {
	case '?', '*':
		group.branches = append(group.branches, next)
	case '!':
		group.op, group.next = exclude, s.add(state{op: star, next: next})
	}
	return group
}

// extglobAt splits the extglob that text starts with, and returns its length: zero if there is none.
func extglobAt(text []uint16) (choices [][]uint16, length int) {
	if !opensExtglob(text) {
		return nil, 0
	}
	depth, from := 0, 2
	for i := from; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			_, size := classAt(text[i:])
			i += max(size-1, 0)
		case opensExtglob(text[i:]):
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ')':
			return append(choices, text[from:i]), i + 1
		case c == '|' && depth == 0:
			choices, from = append(choices, text[from:i]), i+1
		}
	}
	return nil, 0
}

func opensExtglob(text []uint16) bool {
	return len(text) > 1 && text[1] == '(' && strings.ContainsRune("!?+*@", rune(text[0]))
}

// match reports whether name matches. No wildcard matches the start of a hidden name.
func (s *segment) match(name string, hidden bool) bool {
	if s.states == 0 {
		return name == s.literal
	}
	text := utf16.Encode([]rune(name))
	tried := make([]struct{ tried, matched bool }, s.states*(len(text)+1))
	var from func(st *state, i int) bool
	from = func(st *state, i int) bool {
		if st == nil {
			return i == len(text)
		}
		memo := &tried[i*s.states+st.id]
		if memo.tried || i == 0 && hidden && (st.op == oneOf || st.op == star) {
			return memo.matched
		}
		memo.tried = true
		switch more := i < len(text); st.op {
		case literal:
			memo.matched = more && text[i] == st.unit && from(st.next, i+1)
		case oneOf:
			memo.matched = more && st.class.has(text[i]) && from(st.next, i+1)
		case star:
			memo.matched = from(st.next, i) || more && from(st, i+1)
		case fork, exclude:
			memo.matched = slices.ContainsFunc(st.branches, func(b *state) bool { return from(b, i) })
			if st.op == exclude {
				memo.matched = !memo.matched && from(st.next, i)
			}
		}
		return memo.matched
	}
	return name != "" && from(s.start, 0)
}
