package skills

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jscompat/collate"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
)

// State says whether an agent can use a skill.
type State string

// The states. Item.Reason explains each but the first.
const (
	Ready    State = "ready"
	Missing  State = "missing"  // a requirement is not met
	Disabled State = "disabled" // a setting turns it off
	Shadowed State = "shadowed" // another skill has its name
	Skipped  State = "skipped"  // it does not load
	Cut      State = "cut"      // a limit keeps it out
)

// Item is one skill of an Inventory.
type Item struct {
	Name  string `json:"name"` // its folder's, if it does not load
	State State  `json:"state"`
	// Reason explains the state. For a ready skill it says what OpenClaw itself would get wrong, if anything.
	Reason      string         `json:"reason,omitzero"`
	Description string         `json:"description,omitzero"`
	Source      catalog.Source `json:"source"`
	Path        string         `json:"path"`
	Missing     *catalog.Needs `json:"missing,omitzero"`
	ShadowedBy  string         `json:"shadowedBy,omitzero"`
	*Found      `json:"-"`
}

// Inventory lists skills in the order of their names. Of several with one name, the winner comes first.
type Inventory []*Item

// Survey lists every skill that a Gateway with this configuration would meet for an agent; "" is the
// default agent.
func Survey(workspace string, cfg *config.Config, agentID string) Inventory {
	host := catalog.Host{Config: cfg, Agent: cfg.Agent(agentID)}
	reply, found := Reader{}.Discover(catalog.DiscoveryRequest{
		SourcePlan: catalog.GatewayPlan(workspace, cfg, host.Agent),
		Limits:     cfg.Skills.Limits,
	})
	host.Runtime = reply.Runtime
	var winners, others Inventory
	for _, f := range slices.Backward(found) {
		if item := newItem(f, host); f.Entry != nil && f.ShadowedBy == nil {
			winners = append(winners, item)
		} else {
			others = append(others, item)
		}
	}
	items := slices.Concat(winners, others)
	collate.SortBy(items, func(item *Item) string { return item.Name })
	// Two roots may reach one file.
	return slices.CompactFunc(items, func(a, b *Item) bool { return a.Path == b.Path })
}

func newItem(f *Found, host catalog.Host) *Item {
	item := &Item{Found: f, Source: f.Source}
	if f.Fault != nil {
		item.Name, item.Path, item.State, item.Reason = filepath.Base(f.Dir), f.Fault.Path, Skipped, f.Fault.Error()
		if f.Fault.Rule == finding.Limit {
			item.State = Cut
		}
		return item
	}
	item.Name, item.Path, item.Description = f.Entry.Skill.Name, f.Entry.Skill.FilePath, f.Entry.Skill.Description
	if f.ShadowedBy != nil {
		item.State, item.ShadowedBy, item.Reason = Shadowed, f.ShadowedBy.Skill.FilePath, "by "+f.ShadowedBy.Skill.FilePath
	} else if setting := host.Disabled(f.Entry); setting != "" {
		item.State, item.Reason = Disabled, setting
	} else if missing := host.Missing(f.Entry); missing.String() != "" {
		item.State, item.Missing, item.Reason = Missing, &missing, "needs "+missing.String()
	} else {
		item.State = Ready
		if i := slices.IndexFunc(f.Notes, func(n *finding.Finding) bool { return n.Severity == finding.Error }); i >= 0 {
			item.Reason = f.Notes[i].Error()
		}
	}
	return item
}

// Find returns the skill that a person means by name, which may be its key or its folder's name too.
// Its Entry is nil if it does not load.
func (inv Inventory) Find(name string) (*Item, error) {
	found := catalog.Match(inv, name, func(item *Item) (string, string) {
		if item.Entry == nil {
			return item.Name, item.Name
		}
		return item.Name, item.Entry.Key()
	})
	if found == nil {
		found = slices.DeleteFunc(slices.Clone(inv), func(item *Item) bool { return filepath.Base(item.Dir) != name })
	}
	var names []string
	for _, item := range found {
		names = append(names, item.Name)
	}
	switch names = slices.Compact(names); len(names) {
	case 0:
		return nil, fmt.Errorf("no skill is named %q", name)
	case 1:
		return found[0], nil
	}
	return nil, fmt.Errorf("%q may mean any of %s", name, strings.Join(names, ", "))
}
