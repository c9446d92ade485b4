package skillset

import (
	"cmp"
	"fmt"
	"slices"

	"ockit/lib/jscompat"
	"ockit/lib/skills/catalog"
)

// option is a recipe and the ID that OpenClaw knows it by.
type option struct {
	ID     string
	Recipe catalog.Recipe
}

// options returns the skill's recipes that suit the workspace's host.
func (s *Snapshot) options(k Skill) (options []option) {
	for i, recipe := range cmp.Or(k.Metadata, &catalog.Metadata{}).Install {
		if len(recipe.OS) == 0 || slices.Contains(recipe.OS, s.Runtime.Platform) {
			id := cmp.Or(jscompat.Trim(recipe.ID), fmt.Sprintf("%s-%d", recipe.Kind, i))
			options = append(options, option{id, recipe})
		}
	}
	return options
}

// preferred returns the options that OpenClaw would offer: the best one, or all if all are downloads.
func (s *Snapshot) preferred(options []option) []option {
	if !slices.ContainsFunc(options, func(o option) bool { return o.Recipe.Kind != "download" }) {
		return options
	}
	order := []string{"uv", "node", "brew", "go", "download"}
	if !slices.Contains(s.Runtime.Bins, "brew") {
		order = []string{"uv", "node", "go", "download", "brew"}
	} else if *cmp.Or(s.Config.Skills.Install.PreferBrew, new(true)) {
		order = []string{"brew", "uv", "node", "go", "download"}
	}
	return []option{slices.MinFunc(options, func(a, b option) int {
		return cmp.Compare(slices.Index(order, a.Recipe.Kind), slices.Index(order, b.Recipe.Kind))
	})}
}
