package memory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/memory/settings"
	"ockit/lib/safefs"
)

// bootstrapFiles go into an agent's every prompt, in this order, until the total budget is spent.
var bootstrapFiles = []string{"AGENTS.md", "SOUL.md", "IDENTITY.md", "USER.md", "BOOTSTRAP.md", "MEMORY.md"}

// OpenClaw's limits on bootstrap files.
const (
	defaultFileChars  = 20_000
	defaultTotalChars = 60_000
	maxUserChars      = 4_000 // no setting raises it
	maxBootstrapBytes = 2 << 20
)

func (c *checker) bootstrap(budget settings.Budget) {
	perFile, left := cmp.Or(budget.File, defaultFileChars), cmp.Or(budget.Total, defaultTotalChars)
	for _, name := range bootstrapFiles {
		path := filepath.Join(c.Dir, name)
		chars := c.bootstrapChars(path)
		limit, fix := perFile, "move detail into memory/, or raise agents.defaults.bootstrapMaxChars"
		if name == "USER.md" && limit >= maxUserChars {
			limit, fix = maxUserChars, "shorten it: no setting raises the limit for USER.md"
		}
		if left < limit {
			limit, fix = left, "shorten the bootstrap files, or raise agents.defaults.bootstrapTotalMaxChars"
		}
		if chars > limit {
			c.report("over-budget", path, fmt.Sprintf("only %d of its %d characters reach the prompt", limit, chars), fix)
		}
		left -= min(chars, limit)
	}
}

// bootstrapChars returns the length of a bootstrap file, or reports why none of it is loaded.
func (c *checker) bootstrapChars(path string) int {
	f, err := c.jail.Open(path, safefs.NoFollow)
	if err != nil {
		c.failed(path, err)
		return 0
	}
	defer f.Close()
	if f.Info.Links > 1 {
		c.report("hard-link", path, "OpenClaw does not load a bootstrap file that has other hard links", "replace it with a copy")
		return 0
	}
	data, err := f.ReadAll(maxBootstrapBytes)
	if errors.Is(err, safefs.ErrTooLarge) {
		c.report("over-budget", path, "OpenClaw loads nothing of a bootstrap file over 2 MiB", "move detail into memory/")
		return 0
	}
	c.failed(path, cmp.Or(err, CheckText(bytes.NewReader(data), 1)))
	return jscompat.Len(strings.TrimRightFunc(jscompat.Decode(data), jscompat.IsSpace))
}
