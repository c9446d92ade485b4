package glob

import (
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	// Each row is a pattern, the paths that match it, and the paths that do not.
	for _, row := range [][3]string{
		{"*.md", "a.md 😀.md", ".md .a.md a/b.md a.MD"},
		{"**/*.md", "a.md a/b/c.md", ".git/a.md a/.b.md"},
		{"a/**", "a/b a/b/c", "a a/.b"},
		{"a/**/b", "a/b a/x/y/b", "a/x"},
		{"a**b", "ab axb", "a/b"},
		{"?.md", "a.md 汉.md", "😀.md ab.md"},
		{"??.md", "😀.md", "a.md"},
		{"[a-c]", "a c", "d -"},
		{"[!a]", "b", "a ."},
		{"[^a]x", "bx", "ax .x"},
		{"[]-]", "] -", "a"},
		{"[[:alpha:]][[:digit:]]", "a1 é2", "11 aa"},
		{"[.]a", ".a", "xa"},
		{"[a", "[a", "a"},
		{"{a,b{1,2}}", "a b1 b2", "b"},
		{"{a/b,c}/d", "a/b/d c/d", "a/d"},
		{"{2..10}", "2 10", "1 11"},
		{"{08..12..2}", "08 10 12", "8 09"},
		{"{c..a}", "a b c", "d"},
		{"{a}", "{a}", "a"},
		{"${a,b}", "${a,b}", "$a"},
		{"@(a|b).md", "a.md b.md", "ab.md"},
		{"+(a|b)", "a abba", "abc"},
		{"x*(a|)", "x xaa", "xb"},
		{"?(a)b", "b ab", "aab"},
		{"!(draft).md", "drafts.md a.md", "draft.md .a.md"},
		{"@(a", "@(a", "a"},
		{"!a", "!a", "b"},
		{"#a", "#a", "a"},
		{`\*\{a,b}`, "*{a,b}", "xa"},
		{"./a", "./a", "a"},
		{"/a", "/a", "a"},
		{"sub/", "sub/", "sub/a"},
		{"a//x/../b", "a/b", "a/x/b"},
	} {
		p, err := Compile(row[0], Options{})
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range []bool{true, false} {
			for path := range strings.FieldsSeq(row[i+1]) {
				if p.Match(path) != want {
					t.Errorf("%q matches %q: want %v", row[0], path, want)
				}
			}
		}
	}
}

func TestDot(t *testing.T) {
	p, _ := Compile("/ws/**/*", Options{Dot: true})
	for path, want := range map[string]bool{"/ws/.a/.b": true, "/ws": false, "/ws/../etc": false} {
		if p.Match(path) != want {
			t.Errorf("%q: want %v", path, want)
		}
	}
}

func TestHugePatternsAreRefused(t *testing.T) {
	for _, pattern := range []string{strings.Repeat("{a,b}", 40), "{1..99999999999}", strings.Repeat("a", maxLength+1)} {
		if _, err := Compile(pattern, Options{}); err == nil {
			t.Errorf("%.30s was accepted", pattern)
		}
	}
}

// A backtracking matcher would never finish these.
func TestNoExponentialTime(t *testing.T) {
	for pattern, path := range map[string]string{
		strings.Repeat("*a", 40) + "b":    strings.Repeat("a", 200),
		"+(+(a|aa)|a)b":                   strings.Repeat("a", 200),
		strings.Repeat("**/a/", 40) + "b": strings.Repeat("a/", 200) + "a",
	} {
		if p, err := Compile(pattern, Options{}); err != nil || p.Match(path) {
			t.Errorf("%s: matched, or %v", pattern, err)
		}
	}
}

func FuzzEscapedTextMatchesItself(f *testing.F) {
	f.Add("a[b{c,d}*(e|f)", "x/y")
	f.Add("[[:alpha:]-", "{1..3}")
	f.Fuzz(func(t *testing.T, text, path string) {
		if p, err := Compile(text, Options{}); err == nil {
			p.Match(path)
		}
		if text = strings.ToValidUTF8(text, ""); text == "" || len(text) > 200 || strings.Contains(text, "/") {
			return
		}
		p, err := Compile(`\`+strings.Join(strings.Split(text, ""), `\`), Options{})
		if err != nil || !p.Match(text) {
			t.Errorf("%q does not match itself: %v", text, err)
		}
	})
}
