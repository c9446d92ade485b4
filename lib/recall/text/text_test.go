package text

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestTerms(t *testing.T) {
	for question, want := range map[string]string{
		"When did we move the Backup?":  "move backup",
		"who are you":                   "who are you",
		`a"b" OR x* NEAR(y) title:z -q`: "b x near y title z q",
		"备份":                            "备份",
		"我们用Go写备份脚本":                    "们用 go 写备 备份 份脚 脚本",
		"猫 ＡＰＩ cafe\u0301":              "猫 api café",
		"?!":                            "",
	} {
		if got := strings.Join(Terms(question), " "); got != want {
			t.Errorf("%q: got %q, want %q", question, got, want)
		}
	}
}

func TestSplitFollowsHeadings(t *testing.T) {
	body := strings.Repeat("word ", 100) + "end"
	note := "# Top\n" + body + "\n\n## One\n````sh\n```\n# a comment\n" + body + "\n````\n## Two\n" + body + "\n"
	want := []Chunk{
		{1, "Top", "# Top\n" + body},
		{4, "Top\nOne", "## One\n````sh\n```\n# a comment\n" + body + "\n````"},
		{10, "Top\nTwo", "## Two\n" + body},
	}
	for _, saved := range []string{note, "\ufeff" + strings.ReplaceAll(note, "\n", "\r\n"), strings.TrimSpace(note)} {
		if got := Split(saved); !slices.Equal(got, want) {
			t.Errorf("got %.40v", got)
		}
	}
}

// TestNothingIsLost checks on random notes that the chunks hold all the text, that chunks and snippets
// stand at the lines that they claim, and that a snippet shows the word that was sought.
func TestNothingIsLost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"\n", "\n\n", "\n# H\n", "\n```\n", " ", "word ", strings.Repeat("记忆", 400), strings.Repeat("long line ", 90), "😀"}
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	for range 300 {
		words := make([]string, 1+random.IntN(60))
		for i := range words {
			words[i] = parts[random.IntN(len(parts))]
		}
		words[random.IntN(len(words))] = " needles "
		note := strings.Join(words, "")
		lines, all, shown := strings.Split(note, "\n"), "", false
		for _, c := range Split(note) {
			snippet, first, last := c.Snippet([]string{"needle"})
			if len(c.Text) > MaxChunk || utf8.RuneCountInString(snippet) > MaxSnippet || snippet == "" || !utf8.ValidString(snippet) {
				t.Fatalf("a chunk of %d bytes has the snippet %q", len(c.Text), snippet)
			}
			if !strings.Contains(strings.Join(lines[first-1:last], "\n"), snippet) {
				t.Fatalf("lines %d to %d of %q do not hold %q", first, last, note, snippet)
			}
			all, shown = all+c.Text, shown || strings.Contains(snippet, "needles")
		}
		if squeeze(all) != squeeze(note) || !shown {
			t.Fatalf("text was lost, or not shown (%v), in %q", shown, note)
		}
	}
}
