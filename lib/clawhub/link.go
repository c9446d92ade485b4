package clawhub

import (
	"cmp"
	"fmt"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// Link says whether a skill's origin file and the lock file agree. An invalid one holds what is known.
type Link struct {
	Status             string   `json:"status"` // "linked" or "invalid"
	Valid              bool     `json:"valid"`
	Reason             string   `json:"reason,omitzero"`
	Registry           string   `json:"registry,omitzero"`
	Slug               string   `json:"slug,omitzero"`
	OwnerHandle        string   `json:"ownerHandle,omitzero"`
	RequestedReference string   `json:"requestedReference,omitzero"`
	TrustState         string   `json:"trustState,omitzero"`
	InstalledVersion   string   `json:"installedVersion,omitzero"`
	InstalledAt        *float64 `json:"installedAt,omitzero"`
	OriginPath         string   `json:"originPath,omitzero"`
	LockPath           string   `json:"lockPath,omitzero"`
	Content
}

// Ref returns the reference that the skill was installed by.
func (l *Link) Ref() Ref { return Ref{l.Slug, l.OwnerHandle, l.RequestedReference, l.TrustState} }

// Linker gives the links of many skills from one reading of the lock file. It is safe for concurrent use.
type Linker struct {
	workspace Workspace
	lock      Lock
	lockErr   error
}

// Linker reads the lock file. For managed skills, the workspace is the parent of their folder.
func (w Workspace) Linker() *Linker {
	lock, err := w.ReadLock()
	return &Linker{w, lock, err}
}

// Link returns the link of the skill in dir, or nil if neither file knows the skill. No content is hashed.
func (l *Linker) Link(dir, skillKey string) *Link {
	origin, path, err := l.workspace.readOrigin(dir)
	if path == "" {
		return l.withoutOrigin(skillKey)
	}
	link := &Link{Status: "invalid", OriginPath: path}
	if l.lockErr == nil {
		link.LockPath = l.lock.path
	}
	if err == nil {
		err = l.compare(link, dir, origin)
	}
	if err != nil {
		link.Reason = err.Error()
		return link
	}
	link.Status, link.Valid, link.Content = "linked", true, origin.Content
	link.OwnerHandle, link.RequestedReference, link.TrustState = origin.OwnerHandle, origin.RequestedReference, origin.TrustState
	return link
}

func (l *Linker) withoutOrigin(skillKey string) *Link {
	slug, err := TrackedSlug(skillKey)
	entry := l.lock.entry(slug)
	if err != nil || entry == nil {
		return nil
	}
	locked := recorded(entry, slug, "version")
	link := &Link{
		Status: "invalid", Reason: errNoOrigin(slug).Error(), LockPath: l.lock.path,
		Registry: cmp.Or(locked.Registry, BaseURL("")), Slug: slug, InstalledVersion: locked.InstalledVersion,
	}
	if at, ok := jscompat.Member[any](entry, "installedAt").(float64); ok {
		link.InstalledAt = &at
	}
	return link
}

// compare fills in link as far as the files agree, and returns why they do not.
func (l *Linker) compare(link *Link, dir string, origin Origin) (err error) {
	link.Registry, link.Slug = origin.Registry, origin.Slug
	link.InstalledVersion, link.InstalledAt = origin.InstalledVersion, &origin.InstalledAt
	if origin.Slug, err = TrackedSlug(origin.Slug); err != nil {
		return fmt.Errorf("%s: %w", link.OriginPath, err)
	}
	link.Slug, link.LockPath = origin.Slug, l.lock.path
	if l.lockErr != nil {
		return l.lockErr
	}
	locked, err := l.lock.counterpart(origin)
	if err != nil {
		return err
	}
	if home, err := l.workspace.InstallDir(origin.Slug); err != nil || !sameFolder(home, dir) {
		return fmt.Errorf("skill %q is not in its install folder %s", origin.Slug, home)
	}
	if link.Registry = locked.Registry; locked != origin {
		return errDisagree(origin.Slug)
	}
	return nil
}

// counterpart returns what the lock says of the skill with the given origin.
func (l Lock) counterpart(origin Origin) (Origin, error) {
	entry := l.entry(origin.Slug)
	if entry == nil {
		return Origin{}, fmt.Errorf("skill %q has a ClawHub origin file but no entry in the lock file", origin.Slug)
	}
	locked := recorded(entry, origin.Slug, "version")
	if _, stated := entry.Lookup("registry"); !stated {
		locked.Registry = origin.Registry
	}
	return locked, nil
}

func sameFolder(a, b string) bool {
	infoA, errA := safefs.Stat(a)
	infoB, errB := safefs.Stat(b)
	return errA == nil && errB == nil && infoA.SameFile(infoB)
}

func errNoOrigin(slug string) error {
	return fmt.Errorf("skill %q is in the ClawHub lock file but has no origin file", slug)
}

func errDisagree(slug string) error {
	return fmt.Errorf("the ClawHub origin file of skill %q does not match the lock file", slug)
}
