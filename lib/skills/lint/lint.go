// Package lint checks skills for their authors: against the Agent Skills format, and for whatever OpenClaw
// would drop or misread.
package lint

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"ockit/lib/safefs"
	"ockit/lib/skills"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
)

// Limits of the Agent Skills format, in characters, and the length that it recommends, in lines.
const (
	maxName          = 64
	maxDescription   = 1024
	maxCompatibility = 500
	maxBodyLines     = 500
)

// Report is the outcome of a check. Its findings are in the order of their places.
type Report struct {
	Skills   int                `json:"skills"`
	Errors   int                `json:"errors"`
	Warnings int                `json:"warnings"`
	Findings []*finding.Finding `json:"findings"`
}

// Narrow leaves in plan only the roots that its folder's author answers for: those inside it. A folder that
// is one skill, or that has none of the plan's roots, is its own root.
func Narrow(plan *catalog.SourcePlan) {
	dir := plan.WorkspaceDir
	plan.PluginSkillsDir = ""
	plan.Roots = slices.DeleteFunc(plan.Roots, func(root catalog.Root) bool {
		return !safefs.Within(dir, root.Dir) || root.Tier == catalog.TierBundled || !exists(root.Dir)
	})
	if exists(filepath.Join(dir, catalog.FileName)) && filepath.Base(dir) != "skills" {
		plan.Roots = slices.Insert(plan.Roots, 0, catalog.Root{Dir: dir, Source: catalog.SourceExtra, Tier: catalog.TierExtra})
	} else if len(plan.Roots) == 0 {
		plan.Roots = []catalog.Root{{Dir: dir, Source: catalog.SourceWorkspace, Tier: catalog.TierWorkspace}}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !safefs.Missing(err)
}

// Check checks every skill of a plan.
func Check(plan *catalog.SourcePlan, limits catalog.Limits) Report {
	_, found := skills.Reader{}.Scan(plan, limits)
	findings := make([][]*finding.Finding, len(found))
	skills.Parallel(len(found), func(i int) { findings[i] = Skill(found[i]) })
	report := Report{Skills: len(found), Findings: slices.Concat(findings...)}
	slices.SortStableFunc(report.Findings, func(a, b *finding.Finding) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line))
	})
	// Two roots may reach one file.
	report.Findings = slices.CompactFunc(report.Findings, func(a, b *finding.Finding) bool { return *a == *b })
	for _, f := range report.Findings {
		if f.Severity == finding.Error {
			report.Errors++
		} else {
			report.Warnings++
		}
	}
	return report
}

// Skill returns everything that is wrong with one skill.
func Skill(f *skills.Found) []*finding.Finding {
	if f.Fault != nil {
		return []*finding.Finding{f.Fault}
	}
	c := checker{Found: f, findings: slices.Clone(f.Notes)}
	c.name()
	c.lengths()
	c.strayKeys()
	c.bundle()
	return c.findings
}

type checker struct {
	*skills.Found
	findings []*finding.Finding
}

func (c *checker) add(f *finding.Finding) {
	c.findings = append(c.findings, f.In(c.Entry.Skill.FilePath))
}

func (c *checker) name() {
	name, folder, line := norm.NFKC.String(c.Doc.Name()), norm.NFKC.String(filepath.Base(c.Dir)), c.Doc.Lines["name"]
	switch slug := slugOf(cmp.Or(name, folder)); {
	case name == "":
		c.add(finding.Format.At(1, "the skill has no name, so its folder's is used").Fixed("add name: %s", slug))
	case name != slug:
		c.add(finding.Name.At(line, "the name %q is not lower-case words joined by single hyphens", name).
			Fixed("write name: %s", cmp.Or(slug, slugOf(folder))))
	case utf8.RuneCountInString(name) > maxName:
		c.add(finding.Name.At(line, "the name is longer than %d characters", maxName).Fixed("shorten it"))
	case name != folder:
		c.add(finding.Format.At(line, "the name %s differs from its folder's, %s", name, folder).Fixed("rename one of them"))
	}
}

// slugOf returns the valid name that is closest to name.
func slugOf(name string) string {
	separates := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), separates), "-")
}

func (c *checker) lengths() {
	bound := func(rule *finding.Rule, key string, limit int) {
		if n := utf8.RuneCountInString(c.Doc.Fields[key]); n > limit {
			c.add(rule.At(c.Doc.Lines[key], "the %s has %d characters, and the limit is %d", key, n, limit).
				Fixed("move detail into the instructions"))
		}
	}
	bound(finding.Description, "description", maxDescription)
	bound(finding.Format, "compatibility", maxCompatibility)
	if n := c.Doc.BodyLines; n > maxBodyLines {
		c.add(finding.Format.At(0, "the instructions have %d lines, and the format recommends at most %d", n, maxBodyLines).
			Fixed("move detail into other files of the skill"))
	}
}

// meant gives the place of keys that have no effect where people tend to put them, or as they tend to spell them.
var meant = [...]struct{ key, place string }{
	{"openclaw", "metadata.openclaw"},
	{"clawdbot", "metadata.openclaw"},
	{"requires", "metadata.openclaw.requires"},
	{"install", "metadata.openclaw.install"},
	{"os", "metadata.openclaw.os"},
	{"always", "metadata.openclaw.always"},
	{"primaryEnv", "metadata.openclaw.primaryEnv"},
	{"Metadata", "metadata"},
	{"user_invocable", "user-invocable"},
	{"userInvocable", "user-invocable"},
	{"user-invokable", "user-invocable"},
	{"disable_model_invocation", "disable-model-invocation"},
	{"disableModelInvocation", "disable-model-invocation"},
}

func (c *checker) strayKeys() {
	for _, m := range meant {
		if line, set := c.Doc.Lines[m.key]; set {
			c.add(finding.Ignored.At(line, "OpenClaw ignores the top-level key %s", m.key).Fixed("write it as %s", m.place))
		}
	}
}

func (c *checker) bundle() {
	const fix = "keep such files outside the skill's folder"
	if bundle, err := (skills.Reader{}).Bundle(c.Dir, false); err != nil {
		c.add(finding.Bundle.At(0, "%v", err).Fixed("rename the file, or %s", fix))
	} else if len(bundle.LeftOut) > 0 {
		culprits := strings.Join(bundle.LeftOut, ", ")
		c.add(finding.Bundle.At(0, "OpenClaw cannot send the skill's files to another machine, because of %s", culprits).Fixed(fix))
	}
}
