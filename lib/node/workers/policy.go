package workers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ockit/lib/glob"
	"ockit/lib/safefs"
)

// policyVersion is the only version of the file-transfer plugin's rules that grants anything.
const policyVersion = 2

// ReadPolicy is the Gateway's copy of its read rules for this node. It has chosen our entry, trimmed the
// globs and expanded "~".
type ReadPolicy struct {
	NodeID       string `json:"nodeId"`
	PluginConfig struct {
		PolicyVersion int `json:"policyVersion"`
		Nodes         map[string]struct {
			Ask            string   `json:"ask"`
			AllowReadPaths []string `json:"allowReadPaths"`
			DenyPaths      []string `json:"denyPaths"`
			FollowSymlinks bool     `json:"followSymlinks"`
		} `json:"nodes"`
	} `json:"pluginConfig"`
}

// check fails unless each file has a standing grant, by its given path and by its real one.
func (p *ReadPolicy) check(files []string) error {
	if p == nil || p.PluginConfig.PolicyVersion != policyVersion {
		return errors.New("reading skills needs the Gateway's resourceReadPolicy, with policyVersion 2")
	}
	rules := p.PluginConfig.Nodes[p.NodeID]
	allow, allowErr := compile(rules.AllowReadPaths)
	deny, denyErr := compile(rules.DenyPaths)
	if err := cmp.Or(allowErr, denyErr); err != nil {
		return err
	}
	granted := func(path string) bool {
		return rules.Ask != "always" && allow.match(path) && !deny.match(path) && !deny.match(path+"/")
	}
	for _, path := range files {
		resolved, err := safefs.RealPath(path)
		switch {
		case err != nil:
			return err
		case resolved != path && !rules.FollowSymlinks:
			return fmt.Errorf("the Gateway's read policy denies %s: it passes through a link, and followSymlinks is off", path)
		case !granted(path) || resolved != path && !granted(resolved):
			return fmt.Errorf("the Gateway's read policy denies %s: see allowReadPaths and denyPaths", resolved)
		}
	}
	return nil
}

// globs matches as the Gateway does: minimatch with dot files and a leading "!",
// on the text as it is and again with each backslash taken for a slash.
type globs []rule

type rule struct {
	literal, slashed *glob.Pattern
	negated          bool
}

func compile(patterns []string) (globs, error) {
	var compiled globs
	for _, pattern := range patterns {
		body := strings.TrimLeft(pattern, "!")
		literal, literalErr := glob.Compile(body, glob.Options{Dot: true})
		slashed, slashedErr := glob.Compile(toSlashes(body), glob.Options{Dot: true})
		if err := cmp.Or(literalErr, slashedErr); err != nil {
			return nil, fmt.Errorf("the Gateway's read policy: %w", err)
		}
		compiled = append(compiled, rule{literal, slashed, (len(pattern)-len(body))%2 == 1})
	}
	return compiled, nil
}

func (g globs) match(path string) bool {
	return slices.ContainsFunc(g, func(r rule) bool {
		return r.literal.Match(path) != r.negated || r.slashed.Match(toSlashes(path)) != r.negated
	})
}

func toSlashes(text string) string { return strings.ReplaceAll(text, `\`, "/") }
