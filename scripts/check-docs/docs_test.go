// Package docs checks that the manual points only at what exists.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	fence    = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan = regexp.MustCompile("`([^`]+)`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.+)$`)
	// notInAnchor is what GitHub drops from a heading.
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// root is the top of the repository.
const root = "../../"

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, page string) string {
	t.Helper()
	return fence.ReplaceAllString(read(t, page), "")
}

func matching(pattern string) []string {
	paths, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
	return paths
}

func anchorsOf(text string) map[string]bool {
	anchors := map[string]bool{}
	for _, found := range heading.FindAllStringSubmatch(text, -1) {
		base := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-")
		anchor := base
		for repeat := 1; anchors[anchor]; repeat++ {
			anchor = fmt.Sprint(base, "-", repeat)
		}
		anchors[anchor] = true
	}
	return anchors
}

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range append(matching(root+"docs/*.md"), root+"README.md") {
		for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), ""), -1) {
			if strings.Contains(found[1], "://") {
				continue
			}
			file, anchor, _ := strings.Cut(found[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !anchorsOf(prose(t, target))[anchor] {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

// A test is in the package that its row has named last.
func TestNamedTestsExist(t *testing.T) {
	named := 0
	for row := range strings.Lines(prose(t, root+"docs/compatibility.md")) {
		var folder string
		for _, found := range codeSpan.FindAllStringSubmatch(row, -1) {
			code := found[1]
			if suite, ok := strings.CutPrefix(code, "scripts/interop "); ok && matching(root+"scripts/interop.d/"+suite+"/run") == nil {
				t.Errorf("scripts/interop has no suite %s", suite)
			} else if strings.HasPrefix(code, "lib/") || strings.HasPrefix(code, "cmd/") {
				folder = code
			} else if strings.HasPrefix(code, "Test") {
				named++
				if !hasTest(t, root+folder, code) {
					t.Errorf("%q has no %s", folder, code)
				}
			}
		}
	}
	if named == 0 {
		t.Error("the page names no test")
	}
}

// hasTest takes the name of a subtest for that of a script.
func hasTest(t *testing.T, folder, name string) bool {
	t.Helper()
	name, script, _ := strings.Cut(name, "/")
	if script != "" && matching(folder+"/testdata/script/"+script+".*") == nil {
		return false
	}
	for _, file := range matching(folder + "/*_test.go") {
		if strings.Contains(read(t, file), "\nfunc "+name+"(") {
			return true
		}
	}
	return false
}
