// Package bootstrap is a workspace's own documents, from AGENTS.md to MEMORY.md: which of them may be touched,
// how their owner edits them, and the bounded context that they make for a prompt.
package bootstrap

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/glob"
	"ockit/lib/jscompat"
)

// The documents.
const (
	Agents   = "AGENTS.md"
	Soul     = "SOUL.md"
	Identity = "IDENTITY.md"
	User     = "USER.md"
	Setup    = "BOOTSTRAP.md"
	Memory   = "MEMORY.md"
)

// names is in the order of a prompt. The first four are the owner's to edit.
var names = []string{Agents, Soul, Identity, User, Setup, Memory}

// Policy limits access to the documents, and to those that the hook bootstrap-extra-files adds.
// Its paths are relative to the workspace. The zero Policy has no extra files.
type Policy struct{ extras []extra }

// extra is one pattern of the hook.
type extra struct {
	root    string          // the folder above the first wildcard, or the file itself if there is none
	file    *glob.Pattern   // nil without a wildcard
	folders []*glob.Pattern // those on the way to a file
}

// PolicyOf returns the policy of a configuration, for the workspace at root.
func PolicyOf(cfg *config.Config, root string) (p Policy, err error) {
	patterns, err := extraPatterns(cfg)
	for _, pattern := range patterns {
		pattern = path.Clean(strings.TrimPrefix(strings.ReplaceAll(jscompat.Trim(pattern), `\`, "/"), root+"/"))
		if !relative(pattern) {
			continue // outside the workspace
		}
		e, err := compile(pattern)
		if err != nil {
			return p, fmt.Errorf("%s: bootstrap-extra-files: %w", cfg.Path, err)
		}
		p.extras = append(p.extras, e)
	}
	return p, err
}

func extraPatterns(cfg *config.Config) ([]string, error) {
	var keys struct {
		Hooks struct {
			Internal struct {
				Enabled *bool `json:"enabled"`
				Entries struct {
					Hook struct {
						Enabled  *bool    `json:"enabled"`
						Paths    []string `json:"paths"`
						Patterns []string `json:"patterns"`
						Files    []string `json:"files"`
					} `json:"bootstrap-extra-files"`
				} `json:"entries"`
			} `json:"internal"`
		} `json:"hooks"`
	}
	err := cfg.Decode(&keys)
	on, hook := func(enabled *bool) bool { return enabled == nil || *enabled }, keys.Hooks.Internal.Entries.Hook
	for _, patterns := range [][]string{hook.Paths, hook.Patterns, hook.Files} {
		if len(patterns) > 0 && on(keys.Hooks.Internal.Enabled) && on(hook.Enabled) {
			return patterns, err
		}
	}
	return nil, err
}

func compile(pattern string) (e extra, err error) {
	wildcard := strings.IndexAny(pattern, "?*{}")
	if wildcard < 0 {
		return extra{root: pattern}, nil
	}
	e.root = path.Dir(pattern[:wildcard+1])
	for i, c := range pattern + "/" {
		if c != '/' || i < wildcard || i == len(pattern) && !strings.HasSuffix(pattern, "**") {
			continue
		}
		prefix := pattern[:i]
		if strings.Count(prefix, "{") > strings.Count(prefix, "}") { // the braces hold folders of their own
			prefix = path.Join(e.root, "**")
		}
		folder, err := glob.Compile(prefix, glob.Options{})
		if err != nil {
			return e, err
		}
		e.folders = append(e.folders, folder)
	}
	e.file, err = glob.Compile(pattern, glob.Options{})
	return e, err
}

func relative(name string) bool { return fs.ValidPath(name) && !strings.ContainsAny(name, "\\\x00") }

// CanRead reports whether a file's content may be read.
func (p Policy) CanRead(name string) bool {
	return relative(name) && slices.Contains(names, path.Base(name)) &&
		(slices.Contains(names, name) || slices.ContainsFunc(p.extras, func(e extra) bool { return e.matches(name) }))
}

// CanList reports whether a folder, which may be ".", may be listed. That grants none of its files.
func (p Policy) CanList(name string) bool {
	return relative(name) && slices.ContainsFunc(p.extras, func(e extra) bool { return e.passes(name) })
}

// CanWrite reports whether a file is one of the four that the owner edits.
func (Policy) CanWrite(name string) bool { return slices.Contains(names[:4], name) }

func (e extra) matches(name string) bool {
	return e.file == nil && name == e.root || e.file != nil && e.file.Match(name)
}

func (e extra) passes(folder string) bool {
	return e.file != nil && (folder == e.root || slices.ContainsFunc(e.folders, func(p *glob.Pattern) bool { return p.Match(folder) }))
}
