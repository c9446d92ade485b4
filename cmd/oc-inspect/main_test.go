package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ockit/lib/clitest"
	"ockit/lib/plugin/finding"
)

func TestMain(m *testing.M) { clitest.Main(m, name) }

func TestScripts(t *testing.T) {
	binary, err := exec.LookPath(name)
	clitest.Must(t, err)
	clitest.Scripts(t, func(env *testscript.Env) { env.Setenv("PATH", filepath.Dir(binary)) }) // with no OpenClaw on it
}

func TestEveryFindingIsTestedAndDocumented(t *testing.T) {
	read := func(patterns ...string) string {
		var text strings.Builder
		for _, pattern := range patterns {
			paths, err := filepath.Glob(pattern)
			clitest.Must(t, err)
			for _, path := range paths {
				data, err := os.ReadFile(path)
				clitest.Must(t, err)
				text.Write(data)
			}
		}
		return text.String()
	}
	tests, docs := read("testdata/script/*.txt", "limits_test.go"), read("../../docs/plugin-findings.md")
	for _, rule := range finding.Rules {
		if !strings.Contains(strings.ReplaceAll(tests, `\`, ""), "["+rule.Code+"]") {
			t.Errorf("no test expects [%s]", rule.Code)
		}
		if row := "| `" + rule.Code + "` | " + string(rule.Severity); !strings.Contains(docs, row) {
			t.Errorf("the docs lack the row %q", row)
		}
	}
}
