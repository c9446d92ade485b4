package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"ockit/lib/jscompat"
)

// Option is a recipe and the ID that OpenClaw knows it by.
type Option struct {
	ID     string
	Recipe Recipe
}

// Options returns the recipes that suit an operating system.
func Options(recipes []Recipe, platform string) (options []Option) {
	for i, recipe := range recipes {
		if len(recipe.OS) == 0 || slices.Contains(recipe.OS, platform) {
			id := cmp.Or(jscompat.Trim(recipe.ID), fmt.Sprintf("%s-%d", recipe.Kind, i))
			options = append(options, Option{id, recipe})
		}
	}
	return options
}

// Preferred returns the options that OpenClaw would offer: the best one, or all if all are downloads.
func Preferred(options []Option, hasBrew, preferBrew bool) []Option {
	if !slices.ContainsFunc(options, func(o Option) bool { return o.Recipe.Kind != "download" }) {
		return options
	}
	order := []string{"uv", "node", "brew", "go", "download"}
	if !hasBrew {
		order = []string{"uv", "node", "go", "download", "brew"}
	} else if preferBrew {
		order = []string{"brew", "uv", "node", "go", "download"}
	}
	return []Option{slices.MinFunc(options, func(a, b Option) int {
		return cmp.Compare(slices.Index(order, a.Recipe.Kind), slices.Index(order, b.Recipe.Kind))
	})}
}
