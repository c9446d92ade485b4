package builtin

import (
	"context"
	"path"
	"unicode/utf8"

	"ockit/lib/tools"
	"ockit/lib/workspace"
	"ockit/lib/workspace/skillset"
)

const (
	listSchema = `{"type":"object","properties":{},"additionalProperties":false}`
	readSchema = `{"type":"object","properties":{"name":{"type":"string"},` +
		`"path":{"type":"string","description":"Another file of the skill, relative to its folder."}},` +
		`"required":["name"],"additionalProperties":false}`
)

// Skills is the skills of one agent.
type Skills struct{ *skillset.Set }

// Tools returns skills_list and skills_read.
func (s Skills) Tools() []*tools.Tool {
	groups := []string{"group:fs", "read"} // in OpenClaw, a model reads skills with that tool
	return []*tools.Tool{{
		Tool:   describe("skills_list", listSchema, readOnly, "Lists the skills, which are instructions for particular tasks. Read one that fits before you start."),
		Groups: groups, Run: typed(s.list),
	}, {
		Tool:   describe("skills_read", readSchema, readOnly, "Reads a skill's instructions, or another of its files."),
		Groups: groups, Run: typed(s.read),
	}}
}

type skill struct {
	Name        string  `json:"name"`
	Description string  `json:"description,omitzero"`
	Location    string  `json:"location"`
	Content     *string `json:"content,omitzero"`
}

func (s Skills) list(ctx context.Context, _ struct{}) (any, error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	var result struct {
		Skills []skill `json:"skills"`
	}
	for _, k := range snapshot.Offered() {
		result.Skills = append(result.Skills, skill{Name: k.Skill.Name, Description: k.Skill.Description, Location: k.Skill.FilePath})
	}
	return result, nil
}

type readArgs struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

func (s Skills) read(ctx context.Context, a readArgs) (any, error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	k, err := skillset.Find(snapshot.Offered(), a.Name)
	if err != nil {
		return nil, err
	}
	if a.Path == "" {
		text, err := k.Instructions(ctx)
		return skill{Name: k.Skill.Name, Location: k.Skill.FilePath, Content: &text}, err
	}
	files, err := k.Resources(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if f.Path == path.Clean(a.Path) && utf8.Valid(f.Content) {
			return skill{Name: k.Skill.Name, Location: path.Join(k.Skill.BaseDir, f.Path), Content: new(string(f.Content))}, nil
		}
	}
	return nil, workspace.Refuse("skill %q has no text file %q", k.Skill.Name, a.Path)
}
