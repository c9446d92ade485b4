package deps

import (
	"runtime"
	"slices"
	"strings"

	"ockit/lib/skills/catalog"
)

// Options is [catalog.Options] for this machine.
func Options(recipes []catalog.Recipe) []catalog.Option {
	return catalog.Options(recipes, runtime.GOOS)
}

// Preferred is [catalog.Preferred] for this machine.
func Preferred(options []catalog.Option, preferBrew bool) []catalog.Option {
	return catalog.Preferred(options, OnPath("brew"), preferBrew)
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
func Done(o catalog.Option, entry *catalog.Entry) bool {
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
