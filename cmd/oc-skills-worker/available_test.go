package main

import (
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
)

func TestWireWatchSaysAvailableWhenAsked(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/skills/a/SKILL.md": ""})
	child := clitest.Start(t, clitest.Unprivileged(t, wireCommand(root, "watch"), root))
	child.Send(strings.NewReplacer("ROOT", root, `{"sourcePlan"`, `{"available":true,"sourcePlan"`).Replace(planRequest))
	child.Expect(`"change"`, `"available"`)
	clitest.Must(t, os.Chmod(root+"/ws/skills", 0))
	child.Expect(`"unavailable"`, `"change"`)
	clitest.Must(t, os.Chmod(root+"/ws/skills", 0o755))
	child.Expect(`"change"`, `"available"`)
}
