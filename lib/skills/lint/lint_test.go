package lint

import (
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/skills/catalog"
)

func TestBoundsOfTheFormat(t *testing.T) {
	long := strings.Repeat
	for _, c := range []struct{ name, rest, want string }{
		{long("é", 64), "description: " + long("é", 1024) + "\ncompatibility: " + long("é", 500) + "\n---\n" + long("x\n", 500), ""},
		{long("a", 65), "description: x\n---", "name"},
		{"a--b", "description: x\n---", "name"},
		{"a-", "description: x\n---", "name"},
		{"a", "description: " + long("x", 1025) + "\n---", "description"},
		{"a", "description: x\ncompatibility: " + long("x", 501) + "\n---", "format"},
		{"a", "description: x\n---\n" + long("x\n", 501), "format"},
	} {
		root := clitest.Tree(t, clitest.Files{"skills/" + c.name + "/SKILL.md": "---\nname: " + c.name + "\n" + c.rest})
		var rules []string
		report := Check(catalog.WorkspacePlan(root), catalog.DefaultLimits)
		for _, f := range report.Findings {
			rules = append(rules, f.ID)
		}
		if got := strings.Join(rules, " "); got != c.want || report.Skills != 1 {
			t.Errorf("%s, %.30q: got %q, want %q", c.name, c.rest, got, c.want)
		}
	}
}
