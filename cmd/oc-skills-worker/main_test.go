package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ockit/lib/clitest"
)

const binary = "oc-skills-worker"

func TestMain(m *testing.M) { clitest.Main(m, binary) }

func TestRecordedCases(t *testing.T) { clitest.Replay(t, "testdata/skills.jsonl", binary) }

func TestRecordedReads(t *testing.T) { clitest.Replay(t, "testdata/reads.jsonl", binary) }

func TestRecordedEdges(t *testing.T) { clitest.Replay(t, "testdata/edges.jsonl", binary) }

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	clitest.Must(t, err)
	clitest.Scripts(t, withRegistry, func(env *testscript.Env) {
		env.Setenv("EXAMPLES", examples)
		env.Setenv("OPENCLAW_BUNDLED_SKILLS_DIR", env.WorkDir+"/bundled") // not those of an OpenClaw on PATH
	})
}
