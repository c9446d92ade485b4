package clawhub

import (
	"errors"
	"fmt"
	"path/filepath"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// Plan describes a tracked skill that has no local edits, and so may be replaced or removed.
type Plan struct {
	WorkspaceDir    string  `json:"workspaceDir"`
	RequestedRef    string  `json:"requestedRef"`
	Slug            string  `json:"slug"`
	Version         string  `json:"version"`
	InstalledAt     float64 `json:"installedAt"`
	TargetDir       string  `json:"targetDir"`
	SkillFilePath   string  `json:"skillFilePath"`
	SkillFileSHA256 string  `json:"skillFileSha256"`
	FileTreeSHA256  string  `json:"fileTreeSha256"`
}

// Code says why a skill may not be touched.
type Code string

// The codes, as the wire spells them.
const (
	Missing   Code = "missing"   // it is not tracked, or its instructions are gone
	Ambiguous Code = "ambiguous" // its tracking cannot show whether it was edited
	Modified  Code = "modified"  // it has another version or content
	Conflict  Code = "skill_version_conflict"
)

// Refusal is an error with a Code.
type Refusal struct {
	Code Code
	error
}

func (r *Refusal) Unwrap() error { return r.error }

// Refuse returns a *Refusal.
func Refuse(code Code, format string, args ...any) error {
	return &Refusal{code, fmt.Errorf(format, args...)}
}

// PlanRemoval plans for the skill that reference names, which must be at the given version.
// Its error is a *Refusal.
func (w Workspace) PlanRemoval(reference, version string) (*Plan, error) {
	ref, err := ParseRef(reference)
	if err != nil {
		return nil, &Refusal{Ambiguous, err}
	}
	return w.plan(ref, version)
}

// UpdateGuard plans for a skill that an update would replace. The plan is nil if its folder is absent.
func (w Workspace) UpdateGuard(slug, version string) (plan *Plan, err error) {
	dir, err := w.InstallDir(slug)
	if err != nil {
		return nil, err
	}
	if _, err := w.Jail.Stat(dir, safefs.NoFollow); safefs.Code(err) == "ENOENT" {
		return plan, nil
	} else if err != nil {
		return nil, &Refusal{Ambiguous, err}
	}
	return w.plan(Ref{Slug: slug}, version)
}

func (w Workspace) plan(ref Ref, version string) (*Plan, error) {
	dir, err := w.InstallDir(ref.Slug)
	if err != nil {
		return nil, &Refusal{Ambiguous, err}
	}
	link := w.Linker().Link(dir, ref.Slug)
	switch {
	case link == nil:
		return nil, Refuse(Missing, "skill %q is not tracked as a ClawHub install", ref.Slug)
	case !link.Valid:
		return nil, &Refusal{Ambiguous, errors.New(link.Reason)}
	case link.SkillFile.Path == "" || link.FileTreeSHA256 == "":
		return nil, Refuse(Ambiguous, "skill %q was installed without digests, so local edits cannot be ruled out", ref.Slug)
	}
	if err := ref.names(link.Ref()); err != nil {
		return nil, &Refusal{Ambiguous, err}
	}
	if link.InstalledVersion != version {
		return nil, Refuse(Modified, "skill %q is at version %q, not %q", ref.Slug, link.InstalledVersion, version)
	}
	plan := &Plan{
		w.Dir, ref.String(), ref.Slug, version, *link.InstalledAt, dir,
		link.SkillFile.Path, link.SkillFile.SHA256, link.FileTreeSHA256,
	}
	if err := w.Verify(plan, dir); err != nil {
		return nil, err
	}
	return plan, nil
}

// Verify returns a *Refusal unless the folder dir holds just what plan describes.
func (w Workspace) Verify(plan *Plan, dir string) error {
	info, err := w.Jail.Stat(dir, safefs.NoFollow)
	if err == nil && !info.IsDir() {
		return Refuse(Ambiguous, "skill %q is not a plain folder", plan.Slug)
	}
	instructions, err := w.Jail.ReadFile(filepath.Join(dir, plan.SkillFilePath), safefs.Follow, maxFileBytes)
	if err != nil {
		return &Refusal{Missing, err}
	}
	if jscompat.Hash(instructions) != plan.SkillFileSHA256 {
		return Refuse(Modified, "skill %q has local edits in %s", plan.Slug, plan.SkillFilePath)
	}
	tree, err := w.ReadTree(dir)
	if err != nil {
		return &Refusal{Ambiguous, err}
	}
	if Digest(tree) != plan.FileTreeSHA256 {
		return Refuse(Modified, "skill %q has local edits", plan.Slug)
	}
	return nil
}

// CheckInstall fails if the lock file is malformed or, without force, if the folder of slug is taken.
func (w Workspace) CheckInstall(slug string, force bool) error {
	dir, err := w.InstallDir(slug)
	if err != nil {
		return err
	}
	if !force && w.Exists(dir) {
		return fmt.Errorf("%w at %s", ErrExists, dir)
	}
	_, err = w.ReadLock()
	return err
}

// ErrExists is wrapped by the error for an install into a folder that is taken.
var ErrExists = errors.New("skill already exists")

// Preflight says whether a release needs installing. It is a Conflict if another one has its folder.
func (w Workspace) Preflight(ref Ref, version, integrity string) (installed bool, err error) {
	dir, err := w.InstallDir(ref.Slug)
	if err != nil || !w.Exists(dir) {
		return false, err
	}
	link := w.Linker().Link(dir, ref.Slug)
	if link == nil || !link.Valid || link.InstalledVersion != version ||
		link.OwnerHandle != ref.OwnerHandle || link.Artifact.Integrity != integrity {
		return false, Refuse(Conflict, "%s@%s conflicts with the skill at %s", ref, version, dir)
	}
	return true, nil
}
