package clawhub

import (
	"cmp"
	"errors"
	"fmt"

	"ockit/lib/jscompat"
)

// UpdateTarget says where a tracked skill's updates come from.
type UpdateTarget struct {
	Ref
	BaseURL         string  `json:"baseUrl,omitzero"`
	PreviousVersion *string `json:"previousVersion"`
}

// UpdateTarget looks slug up in its origin file, and then in lock. baseURL serves a skill without the
// former. An untracked skill is a *Refusal.
func (w Workspace) UpdateTarget(slug string, lock Lock, baseURL string) (UpdateTarget, error) {
	dir, err := w.InstallDir(slug)
	if err != nil {
		return UpdateTarget{}, err
	}
	origin, _, _ := w.readOrigin(dir) // an update mends a malformed one
	entry := lock.entry(slug)
	if origin == (Origin{}) && entry == nil {
		return UpdateTarget{}, Refuse(Missing, "skill %q is not tracked as a ClawHub install", slug)
	}
	locked := recorded(entry, slug, "version")
	target := UpdateTarget{BaseURL: cmp.Or(origin.Registry, baseURL), Ref: Ref{
		Slug:               slug,
		OwnerHandle:        cmp.Or(origin.OwnerHandle, locked.OwnerHandle),
		RequestedReference: cmp.Or(origin.RequestedReference, locked.RequestedReference),
		TrustState:         cmp.Or(origin.TrustState, locked.TrustState),
	}}
	if version := cmp.Or(origin.InstalledVersion, locked.InstalledVersion); version != "" {
		target.PreviousVersion = &version
	}
	return target, nil
}

// UpdateSlug returns the slug that a person means by requested. It fails if the skill is tracked under
// another owner or reference.
func (w Workspace) UpdateSlug(requested string, lock Lock) (string, error) {
	var ref Ref
	var err error
	if requested = jscompat.Trim(requested); Qualified(requested) {
		ref, err = ParseRef(requested)
	} else {
		ref.Slug, err = TrackedSlug(requested)
	}
	if err != nil {
		return "", err
	}
	target, err := w.UpdateTarget(ref.Slug, lock, "")
	if err != nil {
		return ValidSlug(ref.Slug)
	}
	return ref.Slug, ref.names(target.Ref)
}

// Selector picks a release. With neither field it means the installed release, or else the latest.
type Selector struct {
	Version string `json:"version,omitzero"`
	Tag     string `json:"tag,omitzero"`
}

// VerifyTarget is the release that a registry should be asked to vouch for.
type VerifyTarget struct {
	Ref
	BaseURL string `json:"baseUrl"`
	Selector
	Resolution Resolution `json:"resolution"`
}

// Resolution says how a VerifyTarget was chosen.
type Resolution struct {
	Source           string `json:"source"`   // "installed" or "registry"
	Selector         string `json:"selector"` // "version", "tag", "installed-version" or "latest"
	Registry         string `json:"registry"`
	SkillDir         string `json:"skillDir,omitzero"`
	InstalledVersion string `json:"installedVersion,omitzero"`
}

// VerifyTarget resolves reference against the installed skill, or if there is none against baseURL.
func (w Workspace) VerifyTarget(reference string, pick Selector, baseURL string) (VerifyTarget, error) {
	pick = Selector{jscompat.Trim(pick.Version), jscompat.Trim(pick.Tag)}
	ref, err := ParseRef(reference)
	if err != nil {
		return VerifyTarget{}, err
	}
	target := VerifyTarget{ref, BaseURL(baseURL), pick, Resolution{Source: "registry", Selector: "latest"}}
	if err := w.resolveInstalled(&target); err != nil {
		return VerifyTarget{}, err
	}
	target.Resolution.Registry = target.BaseURL
	switch {
	case pick.Version != "" && pick.Tag != "":
		return VerifyTarget{}, errors.New("give a version or a tag, not both")
	case pick != Selector{} && target.RequestedReference != "":
		return VerifyTarget{}, errors.New("a skills-sh reference takes no version or tag")
	case pick.Version != "":
		target.Resolution.Selector = "version"
	case pick.Tag != "":
		target.Resolution.Selector = "tag"
	case target.RequestedReference == "":
		target.Version = target.Resolution.InstalledVersion
	}
	return target, nil
}

// resolveInstalled points target at the installed skill, if there is one.
func (w Workspace) resolveInstalled(target *VerifyTarget) error {
	slug := target.Slug
	dir, err := w.InstallDir(slug)
	if err != nil {
		return err
	}
	origin, path, originErr := w.readOrigin(dir)
	lock, lockErr := w.ReadLock()
	switch err := cmp.Or(originErr, lockErr); {
	case err != nil:
		return err
	case path == "" && lock.entry(slug) != nil:
		return errNoOrigin(slug)
	case path == "":
		return nil
	case jscompat.Trim(origin.Slug) != slug:
		return fmt.Errorf("%s describes skill %q, not %q", path, origin.Slug, slug)
	}
	origin.Slug = slug
	locked, err := lock.counterpart(origin)
	if err != nil {
		return err
	}
	if locked.Content = origin.Content; locked != origin { // the registry is asked about a release, not about files
		return errDisagree(slug)
	}
	if err := target.names(origin.Ref); err != nil {
		return err
	}
	target.Ref, target.BaseURL = origin.Ref, origin.Registry
	target.Resolution = Resolution{
		Source: "installed", Selector: "installed-version", SkillDir: dir, InstalledVersion: origin.InstalledVersion,
	}
	return nil
}
