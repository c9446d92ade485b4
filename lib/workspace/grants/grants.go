// Package grants holds the path rules of OpenClaw's file-transfer plugin, which say what a gateway may touch
// on a node. The gateway applies them to requests, and the node to the files that a reply turns out to hold.
package grants

import (
	"cmp"
	"slices"
	"strings"

	"ockit/lib/glob"
)

// Version is the only policyVersion that grants anything.
const Version = 2

// Rules is the entry of one node.
type Rules struct {
	Ask             string   `json:"ask,omitzero"`
	AllowReadPaths  []string `json:"allowReadPaths"`
	AllowWritePaths []string `json:"allowWritePaths"`
	DenyPaths       []string `json:"denyPaths"`
	FollowSymlinks  bool     `json:"followSymlinks,omitzero"`
	MaxBytes        int64    `json:"maxBytes,omitzero"`
}

// Policy is the rules by node, as the configuration has them and as a node is sent its own.
type Policy struct {
	PolicyVersion int              `json:"policyVersion"`
	Nodes         map[string]Rules `json:"nodes"`
}

// ForNode is the resourceReadPolicy of an invoke. The gateway has chosen the node's entry, trimmed the globs
// and expanded "~".
type ForNode struct {
	NodeID string `json:"nodeId"`
	Policy Policy `json:"pluginConfig"`
}

// Grants is compiled Rules. Only standing grants count: what would need a prompt is denied.
type Grants struct{ read, write, deny globs }

// Compile fails only for a pattern that is too large.
func (r Rules) Compile() (Grants, error) {
	if r.Ask == "always" {
		return Grants{}, nil
	}
	read, readErr := compile(r.AllowReadPaths)
	write, writeErr := compile(r.AllowWritePaths)
	deny, denyErr := compile(r.DenyPaths)
	return Grants{read, write, deny}, cmp.Or(readErr, writeErr, denyErr)
}

// Read reports whether an absolute, clean path may be read.
func (g Grants) Read(path string) bool { return g.read.match(path) && !g.denied(path) }

// Write reports whether an absolute, clean path may be written.
func (g Grants) Write(path string) bool { return g.write.match(path) && !g.denied(path) }

func (g Grants) denied(path string) bool { return g.deny.match(path) || g.deny.match(path+"/") }

// globs matches as OpenClaw does: minimatch with dot files and a leading "!",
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
			return nil, err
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
