// Package policy asks the operator's own program, security.installPolicy in openclaw.json, whether a skill
// or one of its dependencies may be installed. Anything but a clear answer is a refusal.
package policy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/skills/catalog"
)

// openClawVersion is the release whose requests ours are modelled on.
const openClawVersion = "2026.9.6"

// Request describes an install to the program.
type Request struct {
	TargetName string  `json:"targetName"`
	SourcePath string  `json:"sourcePath"` // a folder that holds the skill
	Source     Source  `json:"source"`
	Origin     Origin  `json:"origin"`
	Action     Action  `json:"request"`
	Skill      Install `json:"skill"`
}

// Source classifies where a skill comes from.
type Source struct {
	Kind      string `json:"kind"`
	Authority string `json:"authority"`
	Mutable   bool   `json:"mutable"`
	Network   bool   `json:"network"`
}

// Origin says just where. Type decides which of the other fields it has.
type Origin struct {
	Type        string `json:"type"`
	Spec        string `json:"spec,omitzero"`
	Registry    string `json:"registry,omitzero"`
	Slug        string `json:"slug,omitzero"`
	OwnerHandle string `json:"ownerHandle,omitzero"`
	Version     string `json:"version,omitzero"`
	Repo        string `json:"repo,omitzero"`
	Path        string `json:"path,omitzero"`
	Commit      string `json:"commit,omitzero"`
	Ref         string `json:"ref,omitzero"`
	Reference   string `json:"reference,omitzero"`
	TrustState  string `json:"trustState,omitzero"`
	SkillName   string `json:"skillName,omitzero"`
	InstallID   string `json:"installId,omitzero"`
}

// Action is what the user asked for. Check sets Kind.
type Action struct {
	Kind               string `json:"kind"`
	Mode               string `json:"mode"` // "install" or "update"
	RequestedSpecifier string `json:"requestedSpecifier"`
}

// Install names the installer: the kind of source, or a recipe of the skill.
type Install struct {
	InstallID   string          `json:"installId"`
	InstallSpec *catalog.Recipe `json:"installSpec,omitzero"`
}

// ForRecipe returns the request for running one recipe of an installed skill.
func ForRecipe(skill catalog.Skill, id string, recipe catalog.Recipe) Request {
	source := Source{Kind: "workspace", Authority: "user", Mutable: true}
	switch skill.Source {
	case catalog.SourceBundled:
		source = Source{Kind: "bundled", Authority: "openclaw"}
	case catalog.SourceManaged, catalog.SourceExtra:
		source = Source{Kind: "managed", Authority: "openclaw"}
	}
	return Request{
		TargetName: skill.Name, SourcePath: skill.BaseDir, Source: source,
		Origin: Origin{Type: string(skill.Source), SkillName: skill.Name, InstallID: id},
		Action: Action{Mode: "install", RequestedSpecifier: skill.Name + ":" + id},
		Skill:  Install{id, &recipe},
	}
}

// Gate applies one configuration's policy.
type Gate struct {
	Config *config.Config
	// Acknowledge is called after a warning has been logged. It returns nil if the operator accepts it.
	Acknowledge func(ctx context.Context, req Request) error
}

// Check returns nil if the install may go on. After an accepted warning the program is asked again,
// and must then allow the install or give the same warning.
func (g Gate) Check(ctx context.Context, req Request) error {
	policy := g.Config.Security.InstallPolicy
	if !policy.Enabled || len(policy.Targets) > 0 && !slices.Contains(policy.Targets, "skill") {
		return nil
	}
	first, err := g.ask(ctx, req)
	if err != nil {
		return err
	}
	if first.log(); first.decision != "warn" {
		return first.err()
	}
	if err := g.Acknowledge(ctx, req); err != nil {
		return err
	}
	second, err := g.ask(ctx, req)
	if err != nil || second.equal(first) {
		return err
	}
	second.log()
	return second.err()
}

func (g Gate) ask(ctx context.Context, req Request) (verdict, error) {
	req.Action.Kind = "skill-install"
	input, err := jscompat.Stringify(struct {
		ProtocolVersion int    `json:"protocolVersion"`
		OpenClawVersion string `json:"openclawVersion"`
		TargetType      string `json:"targetType"`
		SourcePathKind  string `json:"sourcePathKind"`
		Request
	}{1, openClawVersion, "skill", "directory", req})
	if err != nil {
		return verdict{}, err
	}
	output, err := g.run(ctx, input)
	var v verdict
	if err == nil {
		v, err = parseVerdict(output)
	}
	if err != nil {
		return v, fmt.Errorf("install policy failed closed: %w", err)
	}
	return v, nil
}

// err is the outcome of a verdict that nobody may overrule.
func (v verdict) err() error {
	switch v.decision {
	case "allow":
		return nil
	case "warn":
		return errors.New("the install policy's warning changed after it was accepted")
	}
	return errors.New("blocked by install policy: " + shown(v.reason))
}
