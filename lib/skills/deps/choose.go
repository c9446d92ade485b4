package deps

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/skills/catalog"
)

// Option is a recipe and the ID that OpenClaw knows it by.
type Option struct {
	ID     string
	Recipe catalog.Recipe
}

// Options returns the recipes that suit this operating system.
func Options(recipes []catalog.Recipe) (options []Option) {
	for i, recipe := range recipes {
		if len(recipe.OS) == 0 || slices.Contains(recipe.OS, runtime.GOOS) {
			id := cmp.Or(jscompat.Trim(recipe.ID), fmt.Sprintf("%s-%d", recipe.Kind, i))
			options = append(options, Option{id, recipe})
		}
	}
	return options
}

// Preferred returns the options that OpenClaw would offer: the best one, or all if all are downloads.
func Preferred(options []Option, preferBrew bool) []Option {
	if !slices.ContainsFunc(options, func(o Option) bool { return o.Recipe.Kind != "download" }) {
		return options
	}
	order := []string{"uv", "node", "brew", "go", "download"}
	if !OnPath("brew") {
		order = []string{"uv", "node", "go", "download", "brew"}
	} else if preferBrew {
		order = []string{"brew", "uv", "node", "go", "download"}
	}
	return []Option{slices.MinFunc(options, func(a, b Option) int {
		return cmp.Compare(slices.Index(order, a.Recipe.Kind), slices.Index(order, b.Recipe.Kind))
	})}
}

// MissingBins returns the programs that the skill requires and PATH lacks.
func MissingBins(entry *catalog.Entry) []string {
	requires := entry.Requires()
	missing := slices.DeleteFunc(slices.Clone(requires.Bins), OnPath)
	if !slices.ContainsFunc(requires.AnyBins, OnPath) {
		missing = append(missing, requires.AnyBins...)
	}
	return missing
}

// Done reports whether the option has nothing to add for a skill that lacks no required program.
// Nothing shows whether one that names no program, such as the download of a model, has run.
func (o Option) Done(entry *catalog.Entry) bool {
	if requires := entry.Requires(); len(requires.Bins)+len(requires.AnyBins) > 0 {
		return o.Recipe.Kind != "download" || len(o.Recipe.Bins) > 0
	}
	return len(o.Recipe.Bins) > 0 && !slices.ContainsFunc(o.Recipe.Bins, func(bin string) bool { return !OnPath(bin) })
}

// Describe returns what Install would do, a step a line, for a person to approve.
func (r Request) Describe() (steps []string, err error) {
	if r.Spec.Kind == "download" {
		dir, err := r.TargetDir()
		if r.Spec.SHA256 == "" {
			dir += " (the recipe has no sha256 to check it by)"
		}
		return []string{"download " + r.Spec.URL + " to " + dir}, err
	}
	argv, err := r.Command()
	if err != nil {
		return nil, err
	}
	switch manager := argv[0]; {
	case manager != "go" && manager != "uv" || OnPath(manager):
	case (Installer{}).brew() != "":
		steps = []string{"brew install " + manager}
	case manager == "go" && OnPath("apt-get"):
		steps = []string{aptUpdate, aptInstall}
	}
	if last := &argv[len(argv)-1]; strings.ContainsAny(*last, "<>|*![~^") { // so that it can be pasted
		*last = "'" + *last + "'"
	}
	return append(steps, strings.Join(argv, " ")), nil
}
