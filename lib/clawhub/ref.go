// Package clawhub keeps the files that record where a workspace's skills came from, in the form that
// OpenClaw reads and writes: the workspace's lock file and each skill's origin file. It uses no network;
// package clawhub/registry does.
package clawhub

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"

	"ockit/lib/jscompat"
)

// NotScanned is the trust state of a skill that ClawHub lists but did not scan.
const NotScanned = "not-scanned-by-clawhub"

// PublicRegistry is ClawHub itself.
const PublicRegistry = "https://clawhub.ai"

const skillsShPrefix = "skills-sh:"

var (
	slugPattern     = lazyPattern(`^[A-Za-z0-9]([A-Za-z0-9-]*[A-Za-z0-9])?$`)
	ownerPattern    = lazyPattern(`^[a-z0-9]([a-z0-9._-]{0,38}[a-z0-9])?$`)
	skillsShPattern = lazyPattern(`^[A-Za-z0-9](?:[A-Za-z0-9-]{0,37}[A-Za-z0-9])?/([A-Za-z0-9._-]{1,100})/([^/]+)$`)
)

func lazyPattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// Ref names a skill of a registry: "slug", "@owner/slug" or "skills-sh:owner/repo/slug".
type Ref struct {
	Slug               string `json:"slug"`
	OwnerHandle        string `json:"ownerHandle,omitzero"`
	RequestedReference string `json:"requestedReference,omitzero"` // the whole of a skills-sh reference
	TrustState         string `json:"trustState,omitzero"`
}

// ParseRef reads a reference as a person typed it.
func ParseRef(raw string) (ref Ref, err error) {
	text := jscompat.Trim(raw)
	slug := text
	if rest, ok := strings.CutPrefix(text, skillsShPrefix); ok {
		parts := skillsShPattern().FindStringSubmatch(rest)
		if parts == nil || parts[1] == "." || parts[1] == ".." {
			return Ref{}, fmt.Errorf("invalid reference %q: expected skills-sh:owner/repo/slug", raw)
		}
		ref.RequestedReference, ref.TrustState, slug = text, NotScanned, parts[2]
	} else if rest, ok := strings.CutPrefix(text, "@"); ok {
		var owner string
		owner, slug, _ = strings.Cut(rest, "/")
		if ref.OwnerHandle, ok = ownerHandle(owner); !ok || slug == "" {
			return Ref{}, fmt.Errorf("invalid reference %q: expected @owner/slug", raw)
		}
	}
	ref.Slug, err = ValidSlug(slug)
	return ref, err
}

// Qualified reports whether text claims to say more than a slug.
func Qualified(text string) bool {
	return strings.HasPrefix(text, "@") || strings.HasPrefix(text, skillsShPrefix)
}

// String returns the form that ParseRef reads.
func (r Ref) String() string {
	switch {
	case r.RequestedReference != "":
		return r.RequestedReference
	case r.OwnerHandle != "":
		return "@" + r.OwnerHandle + "/" + r.Slug
	}
	return r.Slug
}

// names fails if r asks for another owner or reference than that of the tracked skill.
func (r Ref) names(tracked Ref) error {
	if r.OwnerHandle != "" && r.OwnerHandle != tracked.OwnerHandle ||
		r.RequestedReference != "" && r.RequestedReference != tracked.RequestedReference {
		return fmt.Errorf("skill %q is tracked as %s, not %s", r.Slug, tracked, r)
	}
	return nil
}

// ValidSlug trims a slug that a new install may have.
func ValidSlug(raw string) (string, error) {
	slug := jscompat.Trim(raw)
	if !slugPattern().MatchString(slug) {
		return "", fmt.Errorf("invalid skill slug %q: use ASCII letters, digits and inner hyphens", raw)
	}
	return slug, nil
}

// TrackedSlug trims a slug that a lock file may hold. Early installs had fewer rules.
func TrackedSlug(raw string) (string, error) {
	slug := jscompat.Trim(raw)
	if slug == "" || strings.ContainsAny(slug, `/\`) || strings.Contains(slug, "..") {
		return "", fmt.Errorf("invalid skill slug %q", raw)
	}
	return slug, nil
}

func ownerHandle(raw string) (handle string, ok bool) {
	handle = strings.ToLower(jscompat.Trim(raw))
	return handle, ownerPattern().MatchString(handle)
}

// BaseURL returns the registry to use: the given one, else the environment's, else the public one.
func BaseURL(given string) string {
	url := cmp.Or(jscompat.Trim(given), jscompat.Trim(os.Getenv("OPENCLAW_CLAWHUB_URL")), jscompat.Trim(os.Getenv("CLAWHUB_URL")))
	return cmp.Or(strings.TrimRight(url, "/"), PublicRegistry)
}

func storedRegistry(url string) string {
	url = jscompat.Trim(url)
	return cmp.Or(strings.TrimRight(url, "/"), url)
}
