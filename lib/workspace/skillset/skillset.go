// Package skillset is the skills of one agent: the gateway's own, overlaid with those of the workspace.
// It keeps a snapshot of them, reads them, reports their status, and installs them and what they need.
//
// A skill is read from the source whose discovery reported it. Nothing in a reply can change that,
// so a node can never cause a read on the gateway.
package skillset

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"ockit/lib/config"
	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/skills/catalog"
	"ockit/lib/workspace"
)

// Set is safe for concurrent use.
type Set struct {
	// Hooks, if set before the first use, may block an install.
	Hooks *hooks.Runner

	cfg      *config.Config
	agent    config.Agent
	stateDir string
	access   workspace.Access

	gateway, host *source
	life          context.Context
	stop          context.CancelFunc
	watches       sync.WaitGroup
}

// Open returns the skills of the agent whose workspace is given. It starts no worker.
func Open(cfg *config.Config, agentID string, access workspace.Access, stateDir string) (*Set, error) {
	own, err := workspace.Open("/", nil) // managed and personal skills may be links to anywhere
	if err != nil {
		return nil, err
	}
	s := &Set{cfg: cfg, agent: cfg.Agent(agentID), stateDir: stateDir, access: access}
	s.life, s.stop = context.WithCancel(context.Background())
	s.gateway, s.host = s.newSource(own, s.gatewayPlan), s.newSource(access, s.hostPlan)
	return s, nil
}

func (s *Set) newSource(w workers, plan func() *catalog.SourcePlan) *source {
	watch, _ := s.cfg.Lookup("skills.load.watch")
	return &source{workers: w, plan: plan, frozen: watch == false, life: s.life, watches: &s.watches, turn: make(chan struct{}, 1)}
}

// Close ends the watches. No call may be under way.
func (s *Set) Close() {
	s.stop()
	s.watches.Wait()
}

func (s *Set) gatewayPlan() *catalog.SourcePlan {
	plan := catalog.GatewayPlan("/", s.cfg, s.agent)
	plan.Roots = slices.DeleteFunc(plan.Roots, func(r catalog.Root) bool { return r.Tier == catalog.TierWorkspace })
	return plan
}

func (s *Set) hostPlan() *catalog.SourcePlan {
	plan := catalog.WorkspacePlan(s.access.Root())
	if _, local := s.access.(workspace.LocalAccess); local { // they are paths of this machine
		plan.AllowSymlinkTargets = s.cfg.Skills.Load.AllowSymlinkTargets
	}
	return plan
}

// Skill is a skill that has won its name.
type Skill struct {
	*catalog.Entry
	from *source
	file catalog.FileStatus
}

// Snapshot is the skills at one time, in the order of their names, and what decides whether they can be used.
type Snapshot struct {
	catalog.Host
	Skills []Skill
}

// Snapshot returns the skills. It reads them again only if they may have changed.
func (s *Set) Snapshot(ctx context.Context) (*Snapshot, error) {
	if err := s.access.Ready(); err != nil {
		return nil, err
	}
	own, err := s.gateway.discover(ctx, s.cfg.Skills.Limits, nil)
	if err != nil {
		return nil, err
	}
	var bins []string // a skill runs where the workspace is, whoever holds its files
	for _, e := range own.Entries {
		bins = slices.Concat(bins, e.Requires().Bins, e.Requires().AnyBins)
	}
	hosted, err := s.host.discover(ctx, s.cfg.Skills.Limits, bins)
	if err != nil {
		return nil, err
	}
	skills := map[*catalog.Entry]Skill{}
	for from, found := range map[*source]*discovery{s.gateway: own, s.host: hosted} {
		for _, e := range found.Entries {
			skills[e] = Skill{e, from, found.files[e.Skill.FilePath]}
		}
	}
	snapshot := &Snapshot{Host: catalog.Host{Config: s.cfg, Agent: s.agent, Runtime: hosted.Runtime}}
	winners, _ := catalog.Merge(slices.Concat(own.Entries, hosted.Entries))
	for _, e := range winners {
		snapshot.Skills = append(snapshot.Skills, skills[e])
	}
	return snapshot, nil
}

// current is Snapshot for an operator, who may just have installed a program. No watch reports that.
func (s *Set) current(ctx context.Context) (*Snapshot, error) {
	s.gateway.invalidate()
	s.host.invalidate()
	return s.Snapshot(ctx)
}

// Offered returns the skills that a model may use.
func (s *Snapshot) Offered() []Skill {
	return slices.DeleteFunc(slices.Clone(s.Skills), func(k Skill) bool {
		return k.Skill.DisableModelInvocation || s.Disabled(k.Entry) != "" || s.Missing(k.Entry).String() != ""
	})
}

// Find returns the one of skills that a person means by name.
func Find(skills []Skill, name string) (Skill, error) {
	found := catalog.Match(skills, strings.TrimSpace(name), func(k Skill) (string, string) { return k.Skill.Name, k.Key() })
	if len(found) != 1 {
		return Skill{}, workspace.Refuse("no available skill is named %q", name)
	}
	return found[0], nil
}

// Instructions returns the text of the skill's SKILL.md.
func (k Skill) Instructions(ctx context.Context) (string, error) {
	return ask[string](ctx, k.from.workers, "readInstructions", catalog.InstructionsRequest{FilePath: k.Skill.FilePath})
}

// Resources returns all of the skill's files.
func (k Skill) Resources(ctx context.Context) ([]catalog.Resource, error) {
	var r catalog.ResourcesRequest
	r.Skill.BaseDir = k.Skill.BaseDir
	return ask[[]catalog.Resource](ctx, k.from.workers, "readResources", r)
}

func ask[T any](ctx context.Context, w workers, operation string, request any) (result T, err error) {
	reply, err := w.Skills(ctx, operation, string(jsonrpc.Encode(request)))
	if err != nil {
		return result, err
	}
	if err := jscompat.Parse(reply, &result); err != nil {
		return result, fmt.Errorf("read the reply to %s: %w", operation, err)
	}
	return result, nil
}
