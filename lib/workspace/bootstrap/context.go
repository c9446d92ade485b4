package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/workspace"
)

// maxFolders is how many folders a pattern of bootstrap-extra-files may lead through.
const maxFolders = 10_000

// Scope says how much context to prepare.
type Scope string

// The scopes.
const (
	Full             Scope = "full"
	InstructionsOnly Scope = "instructions-only" // the root AGENTS.md, chosen before the budget is spent
)

// Request describes a context.
type Request struct {
	Scope    Scope
	Audience Audience
	// MemoryTools names the memory tools that the model has. With any, MEMORY.md is referred to and not included.
	MemoryTools []string
	// ProjectPath, if set, turns a file's name in the workspace into the path at which the model sees it.
	// In a Full context, as in OpenClaw, a root AGENTS.md that it puts elsewhere is part of the Project.
	ProjectPath func(name string) string
}

// Context is what a workspace tells a model. Empty Instructions are a result like any other.
type Context struct {
	Scope        Scope  `json:"scope"`
	WorkspaceDir string `json:"workspaceDir"`
	// Instructions is the root AGENTS.md, rendered.
	Instructions     string   `json:"instructions"`
	Persona          []Text   `json:"persona"`
	Project          []Text   `json:"project"`
	MemoryReferences []string `json:"memoryReferences"`
	MemoryGuidance   string   `json:"memoryGuidance"`
	// Warnings name what was cut or left out.
	Warnings []string `json:"warnings"`
}

// Text is a document, within its budget.
type Text struct {
	Path      string `json:"path"`
	Content   string `json:"content"`
	Truncated bool   `json:"truncated,omitzero"`
}

// Render returns the document under a heading of its path.
func (t Text) Render() string { return "## " + t.Path + "\n\n" + t.Content }

// Prepare reads the documents. Any failure but a refusal of an optional one is an error, and may be tried again.
func (d *Documents) Prepare(ctx context.Context, r Request) (*Context, error) {
	c := &Context{Scope: r.Scope, WorkspaceDir: d.Access.Root()}
	chosen := []string{Agents}
	if r.Scope == Full {
		extras, err := d.extraFiles(ctx)
		if err != nil {
			return nil, err
		}
		chosen = slices.DeleteFunc(slices.Concat(names, extras), func(name string) bool { return !r.Audience.sees(name) })
		c.MemoryGuidance = guidance(r.MemoryTools)
	}
	budget := newBudget(d.Budget)
	for _, name := range chosen {
		content, err := d.text(ctx, name)
		switch {
		case errors.Is(err, workspace.ErrRefused) && name != Agents:
			c.Warnings = append(c.Warnings, fmt.Sprintf("left out %s: %v", name, err))
		case err != nil:
			return nil, err
		case content != "":
			c.add(name, Text{Path: d.path(name), Content: content}, r, budget)
		}
	}
	return c, nil
}

func (c *Context) add(name string, t Text, r Request, b *budget) {
	if r.ProjectPath != nil {
		t.Path = r.ProjectPath(name)
	}
	if name == Memory && len(r.MemoryTools) > 0 {
		c.MemoryReferences = append(c.MemoryReferences, t.Path)
		return
	}
	var warning string
	if t.Content, warning = b.spend(name, t.Content); warning != "" {
		c.Warnings, t.Truncated = append(c.Warnings, warning), true
	}
	switch {
	case t.Content == "":
	case name == Agents && (r.Scope == InstructionsOnly || t.Path == path.Join(c.WorkspaceDir, Agents)):
		c.Instructions = t.Render()
	case slices.Contains(names[1:4], path.Base(name)):
		c.Persona = append(c.Persona, t)
	default:
		c.Project = append(c.Project, t)
	}
}

func guidance(tools []string) string {
	if len(tools) == 0 {
		return ""
	}
	return "Earlier work, decisions, people and preferences are in MEMORY.md and memory/. Look them up with " +
		strings.Join(tools, " and ") + " before you answer about them."
}

// text returns a document as a model should read it, and "" if it is missing.
func (d *Documents) text(ctx context.Context, name string) (string, error) {
	data, err := d.Access.ReadFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err == nil && slices.Contains(data[:min(len(data), 4)], 0) {
		return "", workspace.Refuse("%s is saved as UTF-16; save it as UTF-8", name)
	}
	text := strings.ReplaceAll(strings.TrimPrefix(jscompat.Decode(data), "\ufeff"), "\r\n", "\n")
	return strings.TrimRightFunc(text, jscompat.IsSpace), err
}

// extraFiles returns the files that the patterns may name, pattern by pattern. Not all of them exist.
func (d *Documents) extraFiles(ctx context.Context) (files []string, err error) {
	seen := map[string]bool{}
	for _, e := range d.Policy.extras {
		folders, err := d.walk(ctx, e)
		if err != nil {
			return nil, err
		}
		for _, folder := range folders {
			for _, base := range names {
				if name := path.Join(folder, base); folder != "." && e.matches(name) && d.Policy.CanRead(name) && !seen[name] {
					files, seen[name] = append(files, name), true
				}
			}
		}
	}
	return files, nil
}

// walk returns the folders that a pattern leads through, the shallow ones first.
func (d *Documents) walk(ctx context.Context, e extra) ([]string, error) {
	if e.file == nil {
		return []string{path.Dir(e.root)}, nil
	}
	folders := []string{e.root}
	for i := 0; i < len(folders); i++ {
		children, err := d.Access.Folders(ctx, folders[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, workspace.ErrRefused) {
			return nil, err
		}
		for _, child := range slices.Sorted(slices.Values(children)) {
			if child = path.Join(folders[i], child); e.passes(child) && d.Policy.CanList(child) {
				folders = append(folders, child)
			}
		}
		if len(folders) > maxFolders {
			return nil, workspace.Refuse("a pattern of bootstrap-extra-files leads through more than %d folders", maxFolders)
		}
	}
	return folders, nil
}
