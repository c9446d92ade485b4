package host

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/jsonrpc"
	"ockit/lib/skills"
	"ockit/lib/skills/catalog"
)

// A Skill is a set of instructions that a cell can read.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Location    string `json:"location"`
}

// FindSkills returns the skills in dirs that a model may use, and why any other did not load.
// Of two with one name, the one in the later folder wins.
func FindSkills(dirs []string) (found []Skill, skipped []error, err error) {
	var plan catalog.SourcePlan
	for _, dir := range dirs {
		if _, err := os.ReadDir(dir); err != nil {
			return nil, nil, err
		}
		if dir, err = filepath.Abs(dir); err != nil {
			return nil, nil, err
		}
		plan.Roots = append(plan.Roots, catalog.Root{Dir: dir, Source: catalog.SourceManaged, Tier: catalog.TierManaged})
	}
	winners, met := skills.Reader{}.Scan(&plan, skills.Uncounted(catalog.DefaultLimits))
	for _, entry := range winners {
		if s := entry.Skill; !s.DisableModelInvocation {
			found = append(found, Skill{s.Name, s.Description, s.FilePath})
		}
	}
	for _, m := range met {
		if m.Fault != nil {
			skipped = append(skipped, fmt.Errorf("%s: %s", m.Dir, m.Fault.Message))
		}
	}
	return found, skipped, nil
}

func (h *Host) readSkill(name string) (jsonrpc.Raw, error) {
	var names []string
	for _, s := range h.skills {
		if s.Name == name {
			text, err := skills.Reader{}.Instructions(catalog.InstructionsRequest{FilePath: s.Location})
			return jsonrpc.Quote(text), err
		}
		names = append(names, s.Name)
	}
	return nil, invalidInput("Unknown skill %s. Available skills: %s", jsonrpc.Quote(name), cmp.Or(strings.Join(names, ", "), "(none)"))
}
