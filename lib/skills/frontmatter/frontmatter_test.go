package frontmatter

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"ockit/lib/jscompat"
	"ockit/lib/skills/finding"
)

func parse(t *testing.T, text string) *Document {
	t.Helper()
	d, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return d
}

func wrap(block string) string { return "---\n" + block + "\n---\n" }

// notes gives each note as "rule:line".
func notes(d *Document) string {
	var all []string
	for _, n := range d.Notes {
		all = append(all, fmt.Sprintf("%s:%d", n.ID, n.Line))
	}
	return strings.Join(all, " ")
}

// Where there is no note, OpenClaw gives the same value.
var fields = []struct{ block, key, want, notes string }{
	{"a: 1.10", "a", "1.1", ""},
	{"a: [010, 0x1F, 0o17, 1e21, -0, .inf, 1_000, 0b1, 2024-01-02, yes, ~]", "a", `[10,31,15,1e+21,0,null,"1_000","0b1","2024-01-02","yes",null]`, ""},
	{"a: -.INF", "a", "-Infinity", ""},
	{"a: ~", "a", "~", ""},
	{"a:\n  z: <&>\n  <<: b\n  2: c\n  1: |\n    d", "a", `{"1":"d\n","2":"c","z":"<&>","<<":"b"}`, ""},
	{`a: "\/ \ud83d\ude00 \\/"`, "a", `/ 😀 \/`, ""},
	{"a: '\\/ \x1b \u2028 \u0085 b'", "a", "\\/ \x1b \u2028 \u0085 b", ""},
	{"a:\n  - [what?, b?c]", "a", `[["what?","b?c"]]`, ""},
	{"a:\n  b: {c:{d:[1]}}", "a", `{"b":{"c":{"d":[1]}}}`, ""},
	{"a:\n  -\tb", "a", `["b"]`, ""},
	{"a:\n  b:\n   \tc", "a", `{"b":"c"}`, ""},
	{"a: >\n\n  \tb\n  \tc\n  d\n  e", "a", "b\n\tc\nd e", ""},
	{"a:\n - |-\n    \tb\n - c: |\n    \td", "a", `["\tb",{"c":"\td\n"}]`, ""},
	{"a: '\U00100001 \x01'", "a", "\U00100001 \x01", ""},
	{"a: {{name}}", "a", `{"{ name }":null}`, ""},
	{"a: &x b\nc: *x", "c", "b", ""},
	{"description: Use when: a, or: b\nsee also: c", "description", "Use when: a, or: b", ""},
	{"summary: A: B", "summary", "A: B", ""},

	{"description: Resize photos.\n  Use when: too big,\n\n  or: blurred.", "description", "Resize photos. Use when: too big, or: blurred.", "openclaw-drops:2"},
	{"description: Fixes\nhttps://example.org links\na: b", "description", "Fixes https://example.org links", "openclaw-drops:2"},
	{"title: 'Open\nname: theirs'", "name", "theirs'", "openclaw-drops:2"},
	{"name: a\ntitle: A: B", "title", "A: B", "openclaw-drops:3"},
	{"argument-hint: [a] [b]", "argument-hint", "[a] [b]", "openclaw-drops:2"},
	{"name:a\ndescription: b", "name", "a", "openclaw-drops:2"},
	{"tags:\n\t- a\n\t- b", "tags", `["a","b"]`, "openclaw-drops:3"},
	{"a:\n  b:\n  \tc", "a", `{"b":"c"}`, "openclaw-drops:4"},
	{"tags: [a,\nb]", "tags", `["a","b"]`, "openclaw-drops:3"},
	{"a: b\na: b", "a", "b", "openclaw-drops:3"},
	{"a: b\na: c", "a", "c", "openclaw-drops:3 ambiguous:3"},
	{"description:\n  Use when: it rains", "description", "Use when: it rains", "openclaw-misreads:2"},
	{"description: fix issue #12 fast", "description", "fix issue", "ambiguous:2"},
	{"description: !important text", "description", "text", "ambiguous:2"},
	{"description: [beta]", "description", `["beta"]`, "ambiguous:2"},
	{"description: caf\xe9", "description", "caf\ufffd", "ambiguous:2"},
	{"user-invocable: never", "user-invocable", "never", "ambiguous:2"},
}

func TestFields(t *testing.T) {
	for _, c := range fields {
		if d := parse(t, wrap(c.block)); d.Fields[c.key] != c.want || notes(d) != c.notes {
			t.Errorf("%q: got %q with %q, want %q with %q", c.block, d.Fields[c.key], notes(d), c.want, c.notes)
		}
	}
}

var metadata = map[string]string{
	`metadata: {"openclaw": {"requires": {"bins": ["jq"]}}}`:                              "",
	"metadata:\n  {\n    \"openclaw\": { \"requires\": { \"bins\": [\"jq\",], }, },\n  }": "",
	"metadata:\n  clawdbot:\n    requires:\n      bins: jq":                               "",
	`metadata: {openclaw:{requires:{bins:['jq']}}}`:                                       "",
	`metadata: '{"openclaw": {"requires": {"bins": ["jq"]}}}'`:                            "",
	"metadata: {openclaw: {requires: {bins: [jq]}}}":                                      "openclaw-misreads:2",
	`metadata: {"openclaw": {"requires": {"bins": ["jq"]}}} # note`:                       "openclaw-misreads:2",
	"metadata: { \"openclaw\": {\n  \"requires\": {\"bins\": [\"jq\"]} } }":               "openclaw-misreads:2",
	"metadata:\n  {openclaw: {requires: {bins:'jq'}}}":                                    "openclaw-misreads:2",
	"metadata:\n  openclaw:\n    requires:\n      bins: jq\n      bin: gh":                "ignored:6",
}

func TestMetadataKeepsRequirements(t *testing.T) {
	for block, want := range metadata {
		d := parse(t, wrap(block))
		if d.Metadata == nil || !reflect.DeepEqual(d.Metadata.Requires.Bins, []string{"jq"}) || notes(d) != want {
			t.Errorf("%q: got %+v with %q, want %q", block, d.Metadata, notes(d), want)
		}
	}
}

func TestRecipes(t *testing.T) {
	for recipe, want := range map[string]string{
		`{type: " BREW ", cask: "a/b@1"}`:                                 `[{"kind":"brew","formula":"a/b@1"}]`,
		`{kind: "node", package: "@a/b@1.2.3+c"}`:                         `[{"kind":"node","package":"@a/b@1.2.3+c"}]`,
		`{kind: "download", url: "HTTPS://E.org:443/a/../é{1}|?q='1'#x"}`: `[{"kind":"download","url":"https://e.org/%C3%A9%7B1%7D|?q=%271%27#x"}]`,
		`{kind: "download", url: "http://e.org", extract: false}`:         `[{"kind":"download","url":"http://e.org/","extract":false}]`,
		`{kind: "download", url: "https://e.org/a.zip", sha256: "short"}`: "[]",
		`{kind: "download", url: "file:///a"}`:                            "[]",
		`{kind: "download", url: "https://e.org:65536/"}`:                 "[]",
		`{kind: "node", package: "a@01.2.3+c"}`:                           "[]",
		`{kind: "node", package: "a@^1"}`:                                 "[]",
		`{kind: "brew", formula: "--force"}`:                              "[]",
		`{kind: "apt", package: "jq"}`:                                    "[]",
	} {
		d := parse(t, wrap("metadata: {openclaw: {install: ["+recipe+"]}}"))
		if got, _ := jscompat.Stringify(d.Metadata.Install); string(got) != want || (notes(d) == "ignored:2") != (want == "[]") {
			t.Errorf("%s: got %s with %q", recipe, got, notes(d))
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	bomb := []string{"a0: &a0 x"}
	for i := range 12 {
		bomb = append(bomb, fmt.Sprintf("a%d: &a%[1]d [%s]", i+1, strings.Repeat(fmt.Sprintf("*a%d ,", i), 9)))
	}
	for text, want := range map[string]string{
		"---\nname: a\n":                           "line 1: the frontmatter is never closed",
		"\xff\xfe-\x00-\x00-\x00":                  "line 1: the file is saved as UTF-16",
		wrap("metadata:\n\u00a0openclaw: {os: a}"): "line 3: U+00A0 indents the line",
		wrap("- a"):                                "line 2: the frontmatter is not a map",
		wrap("a: b\n...\nc: d"):                    "broken YAML",
		wrap("  a: b\nc: d"):                       "broken YAML",
		wrap("a: b\nmetadata:\n\topenclaw:\n\t\talways: true"):  "line 4: metadata holds broken YAML: a tab indents the line",
		wrap(`metadata: {"openclaw": {"requires": {}}`):         "metadata holds broken YAML",
		wrap(`metadata: '{"openclaw": {"requires": '`):          "its requirements would be lost",
		wrap("metadata: {a: 1}\nmetadata: {b: 2}"):              "line 3: the key metadata is repeated",
		wrap(`metadata: {"openclaw": {"os": "a", "os": "b"}}`):  "line 2: the key os is repeated",
		wrap("description: a\n metadata:\n  openclaw: {os: b}"): "line 3: metadata is indented",
		wrap("name: a\nstray words\ndescription: b"):            "line 2: the line below name is neither",
		wrap(strings.Join(bomb, "\n")):                          "too large",
		wrap("a: &a [*a ]"):                                     "too large",
	} {
		_, err := Parse([]byte(text))
		if fault, ok := errors.AsType[*finding.Finding](err); !ok || !strings.Contains(err.Error(), want) || fault.Fix == "" {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

func TestTitle(t *testing.T) {
	for _, c := range []struct{ body, want, notes string }{
		{"## A\n#b\n#  C d ## \n# E", "C d", ""},
		{"# Learn C#", "Learn C#", "openclaw-title:4"},
		{"# Learn C# #", "Learn C#", ""},
		{"````sh\n```\n# comment\n````\n# Real", "Real", "openclaw-title:6"},
		{"~~~\n# comment", "", "openclaw-title:5"},
		{"```inline```\n# Real", "Real", ""},
	} {
		if d := parse(t, wrap("a: b")+c.body); d.Title != c.want || notes(d) != c.notes {
			t.Errorf("%q: got %q with %q", c.body, d.Title, notes(d))
		}
	}
}

func TestWaysOfSaving(t *testing.T) {
	const clean = "---\nname: café\ndescription: >\n  天気を\n  調べる\nmetadata:\n  {\"openclaw\": {\"os\": [\"linux\"]}}\n---\n# Météo\n"
	want := parse(t, clean)
	for _, text := range []string{
		"\ufeff" + clean,
		"\n \n" + clean,
		strings.TrimSuffix(clean, "\n"),
		strings.ReplaceAll(clean, "\n", "\r\n"),
		strings.ReplaceAll(clean, "\n", "\r"),
		strings.ReplaceAll(clean, "---\n", "--- \t\n"),
		strings.ReplaceAll(clean, ": ", " :\t"),
	} {
		got := parse(t, text)
		if !reflect.DeepEqual(got.Fields, want.Fields) || !reflect.DeepEqual(got.Metadata, want.Metadata) || got.Title != want.Title {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}

// FuzzSimpleEntries checks that the entries which bypass the YAML parser come out as it would give them.
func FuzzSimpleEntries(f *testing.F) {
	for _, c := range fields {
		f.Add(c.block)
	}
	for block := range metadata {
		f.Add("name: a\ndescription: \"b\"\n" + block)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse([]byte(wrap(text)))
		want := &Document{Fields: map[string]string{}, Lines: map[string]int{}}
		b, _, unclosed := want.split(want.decode([]byte(wrap(text))))
		if unclosed != nil || len(b.lines) == 0 || strings.ContainsFunc(text, func(r rune) bool { return r >= disguise }) {
			return
		}
		if pairs, fault := parseYAML(b); fault != nil || want.readPairs(b, pairs) != nil {
			return
		}
		if err != nil || !reflect.DeepEqual(got.Fields, want.Fields) || !reflect.DeepEqual(got.Metadata, want.Metadata) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	})
}
