package install

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"ockit/lib/clawhub"
	"ockit/lib/safefs"
)

// RemoveRequest is the first line of "removeSkill".
type RemoveRequest struct {
	Plan         clawhub.Plan `json:"plan"`
	ReportChange bool         `json:"reportChange"`
}

// Checkpoint is a point of "removeSkill" at which the Gateway must agree.
type Checkpoint struct {
	Phase string `json:"phase"` // "apply", "rollback" or "committed"
	Event *Event `json:"event,omitzero"`
}

// Event tells the Gateway's hooks of a removal.
type Event struct {
	Action       string    `json:"action"`
	Source       string    `json:"source"`
	WorkspaceDir string    `json:"workspaceDir"`
	Before       *Snapshot `json:"before,omitzero"`
}

// RemoveSkill removes a ClawHub skill that still matches its plan, if ask agrees at every checkpoint.
func RemoveSkill(ws clawhub.Workspace, req RemoveRequest, ask func(Checkpoint) error) error {
	plan := &req.Plan
	if err := Tidy(ws); err != nil {
		return err
	}
	if _, err := ws.PlanRemoval(plan.RequestedRef, plan.Version); err != nil {
		return err
	}
	event := &Event{Action: "removed", Source: "clawhub", WorkspaceDir: ws.Dir}
	if req.ReportChange {
		event.Before = snapshot(ws, plan.TargetDir, plan.Slug, Changes{"clawhub", plan.Version})
	}
	if err := consent(ask, func() error { return ws.Verify(plan, plan.TargetDir) }); err != nil {
		return err
	}
	if err := remove(ws, plan.Slug, matching(ws, plan)); err != nil || !req.ReportChange {
		return err
	}
	if err := ask(Checkpoint{Phase: "apply"}); err != nil {
		return err
	}
	_ = ask(Checkpoint{"committed", event}) // a hook's failure undoes nothing
	return nil
}

// consent passes the four checkpoints of OpenClaw's worker. That one changes files between them, and after
// a refusal asks leave for each step back. We say the same, but change nothing until the last answer,
// so a Gateway that goes away leaves nothing half-done.
func consent(ask func(Checkpoint) error, verify func() error) error {
	for _, stepsBack := range []int{0, 1, 1, 2} {
		err := ask(Checkpoint{Phase: "apply"})
		if err == nil && stepsBack == 0 {
			err, stepsBack = verify(), 1
		}
		if err != nil {
			for range stepsBack {
				_ = ask(Checkpoint{Phase: "rollback"}) // there is nothing that a refusal could keep
			}
			return err
		}
	}
	return nil
}

// remove takes away the slug's folder and lock entry.
func remove(ws clawhub.Workspace, slug string, old guard) error {
	return inStage(ws, func(ctx context.Context, s *stage) error {
		return s.commit(ctx, journal{Slug: slug, Track: true}, old)
	})
}

// Remove removes the skill in the workspace's own skills folder that name, a slug or reference, stands for.
// Without Force it must be just as it was installed.
func (in *Installer) Remove(name string) (Result, error) {
	found, err := in.find(name)
	if err != nil {
		return Result{}, err
	}
	old, err := in.unedited(found)
	if err == nil {
		err = remove(in.Workspace, found.slug, old)
	}
	return Result{Action: Removed, Slug: found.slug, PreviousVersion: found.version(), TargetDir: found.dir}, err
}

// installed is what a workspace knows of one skill. One that was written by hand has neither origin.
type installed struct {
	slug, dir string
	hub       *clawhub.UpdateTarget
	source    *sourceOrigin
}

func (s installed) version() string {
	switch {
	case s.hub != nil && s.hub.PreviousVersion != nil:
		return *s.hub.PreviousVersion
	case s.source != nil:
		return s.source.Git.Commit
	}
	return ""
}

func (in *Installer) find(name string) (found installed, err error) {
	ws := in.Workspace
	if err := Tidy(ws); err != nil {
		return found, err
	}
	lock, err := ws.ReadLock()
	if err != nil {
		return found, err
	}
	if found.slug = strings.TrimRight(strings.TrimSpace(name), "/"); clawhub.Qualified(found.slug) {
		if found.slug, err = ws.UpdateSlug(name, lock); err != nil {
			return found, err
		}
	}
	if found.dir, err = ws.InstallDir(found.slug); err != nil || found.slug[0] == '.' || strings.Contains(found.slug, "/") {
		return found, fmt.Errorf("%q is not the name of a folder in %s", name, ws.SkillsDir())
	}
	if target, err := ws.UpdateTarget(found.slug, lock, lock.Registry(found.slug)); err == nil {
		found.hub = &target
		return found, nil
	}
	if _, err := ws.Jail.Stat(found.dir, safefs.NoFollow); err != nil || clawhub.Qualified(name) {
		return found, fmt.Errorf("%s is not installed in %s", name, ws.SkillsDir())
	}
	found.source = readSourceOrigin(ws, found.dir)
	return found, nil
}

// NeedsForce reports whether err is a refusal that Installer.Force overrides.
func NeedsForce(err error) bool {
	_, refused := errors.AsType[*clawhub.Refusal](err)
	return refused || errors.Is(err, clawhub.ErrExists)
}

// unedited returns the guard that keeps a person's edits of the skill, and fails if it has any already.
func (in *Installer) unedited(s installed) (old guard, err error) {
	switch {
	case in.Force:
		return old, nil
	case s.hub != nil:
		plan, err := in.Workspace.UpdateGuard(s.slug, s.version())
		return matching(in.Workspace, plan), err
	case s.source == nil || s.source.FileTreeSHA256 == "":
		return nil, clawhub.Refuse(clawhub.Ambiguous, "skill %q has no record of what was installed, so it may be the only copy", s.slug)
	}
	old = func(dir string) error {
		if digest, err := sourceDigest(in.Workspace, dir); err != nil || digest != s.source.FileTreeSHA256 {
			return clawhub.Refuse(clawhub.Modified, "skill %q has local edits", s.slug)
		}
		return nil
	}
	return old, old(s.dir)
}
