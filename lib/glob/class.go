package glob

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
)

// class is a bracket expression such as [a-c] or [![:digit:]].
type class struct {
	negated bool
	ranges  [][2]uint16
	tables  []*unicode.RangeTable
}

// classAt reads the class that text starts with, and returns its length: zero if it never closes.
func classAt(text []uint16) (c class, length int) {
	i := 1
	if c.negated = i < len(text) && (text[i] == '!' || text[i] == '^'); c.negated {
		i++
	}
	for first := i; i < len(text); i++ {
		if text[i] == ']' && i > first {
			return c, i + 1
		}
		if tables, n := namedAt(text[i:]); n > 0 {
			c.tables, i = append(c.tables, tables...), i+n-1
			continue
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		low := text[i]
		if i+2 < len(text) && text[i+1] == '-' && text[i+2] != ']' {
			i += 2
		}
		c.ranges = append(c.ranges, [2]uint16{low, text[i]})
	}
	return class{}, 0
}

// namedAt reads the POSIX class, such as [:alpha:], that text starts with.
func namedAt(text []uint16) (tables []*unicode.RangeTable, length int) {
	rest, opens := strings.CutPrefix(string(utf16.Decode(text[:min(len(text), len("[:xdigit:]"))])), "[:")
	name, _, closes := strings.Cut(rest, ":]")
	if !opens || !closes {
		return nil, 0
	}
	span := func(low, high uint16) *unicode.RangeTable {
		return &unicode.RangeTable{R16: []unicode.Range16{{Lo: low, Hi: high, Stride: 1}}}
	}
	tables, ok := map[string][]*unicode.RangeTable{
		"alnum":  {unicode.L, unicode.Nl, unicode.Nd},
		"alpha":  {unicode.L, unicode.Nl},
		"ascii":  {span(0, unicode.MaxASCII)},
		"blank":  {unicode.Zs, span('\t', '\t')},
		"cntrl":  {unicode.Cc},
		"digit":  {unicode.Nd},
		"graph":  unicode.PrintRanges,
		"lower":  {unicode.Ll},
		"print":  unicode.GraphicRanges,
		"punct":  {unicode.P},
		"space":  {unicode.Z, span('\t', '\r')},
		"upper":  {unicode.Lu},
		"word":   {unicode.L, unicode.Nl, unicode.Nd, unicode.Pc},
		"xdigit": {unicode.ASCII_Hex_Digit},
	}[name]
	if !ok {
		return nil, 0
	}
	return tables, len("[::]") + len(name)
}

// single returns the class's only member, if it has just one.
func (c class) single() (uint16, bool) {
	if c.negated || len(c.tables) > 0 || len(c.ranges) != 1 {
		return 0, false
	}
	return c.ranges[0][0], c.ranges[0][0] == c.ranges[0][1]
}

func (c class) has(unit uint16) bool {
	inRange := slices.ContainsFunc(c.ranges, func(r [2]uint16) bool { return r[0] <= unit && unit <= r[1] })
	return (inRange || unicode.In(rune(unit), c.tables...)) != c.negated
}
