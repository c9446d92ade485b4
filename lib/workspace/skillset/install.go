package skillset

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/install/policy"
	"ockit/lib/workspace"
)

// defaultInstallMs is OpenClaw's time limit for a package manager.
const defaultInstallMs = 300_000

// InstallParams is the params of skills.install. With a Source it installs a skill.
// Without one it runs the recipe InstallID of the skill Name.
type InstallParams struct {
	Name      string `json:"name"`
	InstallID string `json:"installId"`
	TimeoutMs int    `json:"timeoutMs"`

	Source  string `json:"source"` // "clawhub", "path" or "git"
	Slug    string `json:"slug"`   // a ClawHub reference, or else a name for the folder
	Version string `json:"version"`
	Spec    string `json:"spec"` // an absolute path on the gateway, or a git URL
	Force   bool   `json:"force"`

	Acknowledge bool `json:"acknowledgeInstallPolicyWarning"`
}

// Installed is the result of skills.install and skills.remove.
type Installed struct {
	OK        bool   `json:"ok"`
	Message   string `json:"message"`
	Stdout    string `json:"stdout"`
	Stderr    string `json:"stderr"`
	Code      *int   `json:"code"`
	Slug      string `json:"slug,omitzero"`
	Version   string `json:"version,omitzero"`
	TargetDir string `json:"targetDir,omitzero"`
}

// Install asks security.installPolicy here, and has the workspace's host do the work.
func (s *Set) Install(ctx context.Context, p InstallParams) (result Installed, err error) {
	stage, err := workspace.Stage(s.stateDir)
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(stage)
	defer s.host.invalidate()
	gate := policy.Gate{Config: s.cfg, Acknowledge: func(context.Context, policy.Request) error {
		if p.Acknowledge {
			return nil
		}
		return errors.New("the install policy gave a warning, which is in the gateway's log; to accept it, set acknowledgeInstallPolicyWarning")
	}}
	if p.Source == "" {
		return s.runRecipe(ctx, p, gate, stage)
	}
	return s.installSkill(ctx, p, gate, stage)
}

func (s *Set) runRecipe(ctx context.Context, p InstallParams, gate policy.Gate, stage string) (result Installed, err error) {
	snapshot, err := s.current(ctx)
	if err != nil {
		return result, err
	}
	k, err := Find(snapshot.Skills, p.Name)
	if err != nil {
		return result, err
	}
	options := snapshot.options(k)
	i := slices.IndexFunc(options, func(o catalog.Option) bool { return o.ID == p.InstallID })
	if i < 0 {
		return result, workspace.Refuse("skill %q has no installer %q for %s", k.Skill.Name, p.InstallID, snapshot.Runtime.Platform)
	}
	request := policy.ForRecipe(k.Skill, p.InstallID, options[i].Recipe)
	if _, local := s.access.(workspace.LocalAccess); k.from == s.host && !local && (s.cfg.Security.InstallPolicy.Enabled || s.Hooks.Has(hooks.BeforeInstall)) {
		request.SourcePath = stage // the node's path would name other files here
		if err := k.copyTo(ctx, stage); err != nil {
			return result, err
		}
	}
	if err := s.vet(ctx, gate, request); err != nil {
		return result, workspace.Refuse("%w", err)
	}
	type preferences struct {
		NodeManager string `json:"nodeManager"`
	}
	return ask[Installed](ctx, s.access, workspace.OpInstall, struct {
		SkillKey    string         `json:"skillKey"`
		Spec        catalog.Recipe `json:"spec"`
		Preferences preferences    `json:"preferences"`
		TimeoutMs   int            `json:"timeoutMs"`
	}{k.Key(), options[i].Recipe, preferences{snapshot.nodeManager()}, cmp.Or(p.TimeoutMs, defaultInstallMs)})
}

// copyTo writes the skill's files into dir, which none of their names can leave.
func (k Skill) copyTo(ctx context.Context, dir string) error {
	files, err := k.Resources(ctx)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, f := range files {
		mode := os.FileMode(0o600)
		if f.Executable {
			mode = 0o700
		}
		if err := cmp.Or(root.MkdirAll(filepath.Dir(f.Path), 0o700), root.WriteFile(f.Path, f.Content, mode)); err != nil {
			return err
		}
	}
	return nil
}

// installSkill fetches a skill into a scratch workspace, and sends it on with its tracking.
func (s *Set) installSkill(ctx context.Context, p InstallParams, gate policy.Gate, stage string) (Installed, error) {
	f, err := s.fetch(ctx, p, stage)
	if err != nil {
		return Installed{}, err
	}
	archive, err := pack(f.TargetDir)
	if err != nil {
		return Installed{}, err
	}
	request := jsonrpc.Set(jsonrpc.Raw(`{"mode":"install"}`), jsonrpc.Quote(f.Slug), "slug")
	if p.Force {
		request = jsonrpc.Set(request, jsonrpc.Quote("update"), "mode")
	}
	var approved bool
	reply, err := s.change(ctx, workspace.OpApply, request, archive, func(prepared []byte) ([]byte, error) {
		var line struct {
			Mode string `json:"mode"`
		}
		err := jscompat.Parse(prepared, &line)
		if err == nil {
			err = s.vet(ctx, gate, f.policyRequest(line.Mode))
		}
		if approved = err == nil; !approved {
			return jsonrpc.Set(nil, jsonrpc.Quote(err.Error()), "decision", "error"), nil
		}
		return []byte(`{"decision":null}`), nil
	})
	if err != nil {
		return Installed{}, err
	} else if result := jsonrpc.Get(reply, "result"); !approved || jsonrpc.Get(result, "ok").Kind() != 't' {
		return Installed{}, workspace.Refuse("%s", cmp.Or(jsonrpc.Text(jsonrpc.Get(result, "error")), "the host did not ask before installing"))
	}
	target := jsonrpc.Get(reply, "result", "targetDir")
	if err := s.record(ctx, f, target); err != nil {
		return Installed{}, fmt.Errorf("%s is installed, but its origin is not recorded: %w", f.Slug, err)
	}
	return Installed{OK: true, Message: "Installed " + f.Slug, Code: new(0), Slug: f.Slug, Version: f.Version, TargetDir: jsonrpc.Text(target)}, nil
}

// record brings the host's lock file up to date.
func (s *Set) record(ctx context.Context, f *fetched, target jsonrpc.Raw) error {
	operation, request := workspace.OpRecordSource, jsonrpc.Set(nil, f.origin, "origin")
	if f.fromHub {
		operation, request = workspace.OpRecordInstall, jsonrpc.Set(jsonrpc.Set(request, target, "skillDir"), f.verification, "verification")
	}
	reply, err := s.change(ctx, operation, request, nil, nil)
	if failure := jsonrpc.Text(jsonrpc.Get(reply, "error")); failure != "" {
		return errors.New(failure)
	}
	return err
}

// Remove removes a skill from the workspace. One with local edits, or written by hand, takes force.
func (s *Set) Remove(ctx context.Context, slug string, force bool) (Installed, error) {
	defer s.host.invalidate()
	request := jsonrpc.Set(jsonrpc.Set(nil, jsonrpc.Quote(slug), "slug"), jsonrpc.Encode(force), "force")
	reply, err := s.change(ctx, workspace.OpRemove, request, nil, nil)
	return Installed{OK: err == nil, Message: "Removed " + slug, Code: new(0), Slug: slug, TargetDir: jsonrpc.Text(jsonrpc.Get(reply, "targetDir"))}, err
}

func (s *Set) change(ctx context.Context, operation string, request jsonrpc.Raw, archive []byte, decide workspace.Decide) (jsonrpc.Raw, error) {
	reply, err := s.access.Change(ctx, workspace.Change{Operation: operation, Request: string(request), Archive: archive}, decide)
	if err == nil && !jsonrpc.Valid(reply) {
		return nil, fmt.Errorf("the reply to %s is not JSON", operation)
	}
	return reply, err
}

// pack returns a folder as a tar file.
func pack(dir string) ([]byte, error) {
	var archive capped
	w := tar.NewWriter(&archive)
	err := cmp.Or(w.AddFS(os.DirFS(dir)), w.Close())
	return archive.Bytes(), err
}

type capped struct{ bytes.Buffer }

func (c *capped) Write(p []byte) (int, error) {
	if c.Len()+len(p) > workspace.MaxArchive {
		return 0, workspace.Refuse("the skill is over the limit of %d MiB", workspace.MaxArchive>>20)
	}
	return c.Buffer.Write(p)
}
