package install

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/clawhub"
	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
)

// The modes of an install.
const (
	ModeInstall = "install"
	ModeUpdate  = "update"
)

// The kinds of failure that a Gateway tells apart: the caller's fault, or the host's.
const (
	InvalidRequest = "invalid-request"
	Unavailable    = "unavailable"
)

// ApplyRequest is the first line of "applyRoot".
type ApplyRequest struct {
	ExtractedRoot string   `json:"extractedRoot"`
	Slug          string   `json:"slug"`
	Mode          string   `json:"mode"`
	RootMarkers   []string `json:"rootMarkers"` // one of these files must be there; nil means SKILL.md
	Changes       *Changes `json:"changes"`
	// Expected is the plan that the old skill must match, or null if there must be none. Absent, any may go.
	Expected jsontext.Value `json:"expectedClawHubState"`
}

// Applied is its result.
type Applied struct {
	OK        bool      `json:"ok"`
	TargetDir string    `json:"targetDir,omitzero"`
	Mode      string    `json:"mode,omitzero"`
	Before    *Snapshot `json:"before,omitzero"`
	After     *Snapshot `json:"after,omitzero"`
	*Failure
}

// Failure is why "applyRoot" changed nothing.
type Failure struct {
	Message string `json:"error"`
	Kind    string `json:"failureKind"`
	// ReplacementBlocked repeats the message if the old skill was not as expected.
	ReplacementBlocked string `json:"replacementBlocked,omitzero"`
}

func (f *Failure) Error() string { return f.Message }

func failed(kind string, err error) Applied {
	failure, ok := errors.AsType[*Failure](err)
	if !ok {
		failure = &Failure{Message: err.Error(), Kind: kind}
	}
	return Applied{Failure: failure}
}

// ApplyRoot copies an unpacked skill into the workspace. It first calls approve with the mode that applies;
// an error from it, which may be a *Failure, stops the install.
func ApplyRoot(ws clawhub.Workspace, req ApplyRequest, approve func(mode string) error) Applied {
	if req.RootMarkers == nil {
		req.RootMarkers = []string{catalog.FileName}
	}
	if err := Tidy(ws); err != nil {
		return failed(Unavailable, err)
	}
	if err := requireMarker(ws, req.ExtractedRoot, req.RootMarkers); err != nil {
		return failed(InvalidRequest, err)
	}
	target, mode, err := destination(ws, req.Slug, req.Mode == ModeUpdate)
	if err != nil {
		return failed(InvalidRequest, err)
	}
	result := Applied{OK: true, TargetDir: target, Mode: mode}
	if req.Changes != nil && mode == ModeUpdate {
		result.Before = snapshot(ws, target, req.Slug, Changes{Source: req.Changes.Source})
	}
	if err := approve(mode); err != nil {
		return failed(Unavailable, err)
	}
	err = inStage(ws, func(ctx context.Context, s *stage) error {
		if err := s.copyFrom(ctx, req.ExtractedRoot, safefs.NoFollow); err != nil {
			return err
		}
		return s.commit(ctx, journal{Slug: req.Slug}, req.guard(ws, mode))
	})
	if err != nil {
		return failed(Unavailable, err)
	}
	if req.Changes != nil {
		result.After = snapshot(ws, target, req.Slug, *req.Changes)
	}
	return result
}

func (req ApplyRequest) guard(ws clawhub.Workspace, mode string) guard {
	if mode == ModeInstall {
		return vacant
	}
	if req.Expected == nil {
		return nil
	}
	return func(dir string) error {
		var plan *clawhub.Plan
		err := jscompat.Parse(req.Expected, &plan)
		if err == nil {
			err = matching(ws, plan)(dir)
		}
		if err != nil {
			return &Failure{err.Error(), InvalidRequest, err.Error()}
		}
		return nil
	}
}

// vacant is the guard of a change that may replace nothing.
func vacant(dir string) error { return fmt.Errorf("%w at %s", clawhub.ErrExists, dir) }

// matching returns the guard that accepts only what plan describes, and for a nil plan nothing.
func matching(ws clawhub.Workspace, plan *clawhub.Plan) guard {
	if plan == nil {
		return vacant
	}
	return func(dir string) error { return ws.Verify(plan, dir) }
}

// destination returns the slug's folder, and whether installing there is an update.
func destination(ws clawhub.Workspace, slug string, replace bool) (dir, mode string, err error) {
	dir, err = ws.InstallDir(slug)
	switch {
	case err != nil || !ws.Exists(dir):
		return dir, ModeInstall, err
	case !replace:
		return dir, ModeInstall, vacant(dir)
	}
	return dir, ModeUpdate, nil
}

var errNoSkillFile = errors.New("no SKILL.md at the top of the skill's folder")

func requireMarker(ws clawhub.Workspace, dir string, markers []string) error {
	if err := ws.Jail.Check(dir, safefs.Follow); err != nil {
		return err
	}
	if !slices.ContainsFunc(markers, func(name string) bool { return ws.Exists(filepath.Join(dir, name)) }) {
		return errNoSkillFile
	}
	return nil
}

// inStage runs work in a new stage. A signal ends the context, and the process only once the stage is gone.
func inStage(ws clawhub.Workspace, work func(context.Context, *stage) error) error {
	ctx, release := interrupt.Hold()
	defer release()
	s, err := newStage(ws)
	if err != nil {
		return err
	}
	defer s.close()
	return work(ctx, s)
}
