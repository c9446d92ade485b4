package main

import (
	"testing"

	"ockit/lib/clitest"
)

const binary = "oc-skills-worker"

func TestMain(m *testing.M) { clitest.Main(m, binary) }

func TestRecordedCases(t *testing.T) { clitest.Replay(t, "testdata/skills.jsonl", binary) }

func TestScripts(t *testing.T) { clitest.Scripts(t, withRegistry) }
