package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"ockit/lib/archive/download"
	"ockit/lib/clawhub"
	"ockit/lib/jscompat"
)

// Release is one version of a skill, and where to get it.
type Release struct {
	Ref      clawhub.Ref
	Version  string
	Official bool    // ClawHub itself vouches for the publisher
	GitHub   *GitHub // nil if the registry holds the files
	url      string
}

// GitHub is a folder of a repository at one commit.
type GitHub struct {
	Repo      string `json:"repo"`
	Path      string `json:"path"`
	Commit    string `json:"commit"`
	SourceURL string `json:"sourceUrl"`
}

// pin puts g in its plain form, and reports whether it names one unchangeable folder.
func (g *GitHub) pin() bool {
	g.Commit = strings.ToLower(strings.TrimSpace(g.Commit))
	g.Path = strings.Trim(strings.ReplaceAll(g.Path, `\`, "/"), "/")
	return regexp.MustCompile(`^[\w.-]+/[\w.-]+ [0-9a-f]{40}$`).MatchString(g.Repo+" "+g.Commit) &&
		!slices.Contains(strings.Split(g.Repo+"/"+g.Path, "/"), "..")
}

// badge holds the three ways in which a reply says "official".
type badge struct {
	Channel    string `json:"channel"`
	Official   bool   `json:"official"`
	IsOfficial bool   `json:"isOfficial"`
}

func (b *badge) shown() bool {
	return b != nil && (b.Channel == "official" || b.Official || b.IsOfficial)
}

// Pinned returns the given version of a skill.
func (c *Client) Pinned(ctx context.Context, ref clawhub.Ref, version string) (*Release, error) {
	if ref.RequestedReference != "" {
		return nil, errors.New("a skills-sh reference takes no version")
	}
	official, err := c.official(ctx, ref)
	if err != nil {
		return nil, err
	}
	target := c.endpoint("download", query{"slug": ref.Slug, "ownerHandle": ref.OwnerHandle, "version": version})
	return &Release{Ref: ref, Version: version, Official: official, url: target}, nil
}

// official looks the skill up, and fails if there is none.
func (c *Client) official(ctx context.Context, ref clawhub.Ref) (bool, error) {
	var detail struct {
		Skill *badge `json:"skill"`
		Owner *badge `json:"owner"`
	}
	err := c.call(ctx, c.endpoint(skillPath(ref), query{"ownerHandle": ref.OwnerHandle}), nil, &detail)
	if err == nil && detail.Skill == nil {
		err = errors.New("the registry has no such skill")
	}
	return c.Public() && (detail.Skill.shown() || detail.Owner.shown()), err
}

// resolution is the registry's answer to "what should be installed?".
type resolution struct {
	OK          bool   `json:"ok"`
	Reason      string `json:"reason"`
	Message     string `json:"message"`
	InstallKind string `json:"installKind"`
	badge
	Archive struct {
		Version     string `json:"version"`
		DownloadURL string `json:"downloadUrl"`
		badge
	} `json:"archive"`
	GitHub GitHub `json:"github"`
	Trust  struct {
		State string `json:"state"`
	} `json:"trust"`
}

// Latest returns the release that the registry recommends. unscanned accepts one from GitHub whose scan is pending.
func (c *Client) Latest(ctx context.Context, ref clawhub.Ref, unscanned bool) (*Release, error) {
	params := query{"ownerHandle": ref.OwnerHandle, "reference": ref.RequestedReference}
	if unscanned {
		params["forceInstall"] = "1"
	}
	var r resolution
	err := c.call(ctx, c.endpoint(skillPath(ref)+"/install", params), nil, &r)
	if refusal, ok := errors.AsType[*StatusError](err); ok && jscompat.Parse(refusal.Body, &r) == nil && r.Reason != "" {
		r.OK, err = false, nil
	}
	if err != nil {
		return nil, err
	}
	release, err := c.release(ref, &r)
	if err == nil && c.Public() {
		if release.Official = r.shown() || r.Archive.shown(); !release.Official {
			release.Official, _ = c.official(ctx, ref) // in doubt it is not, and gets every check
		}
	}
	return release, err
}

func (c *Client) release(ref clawhub.Ref, r *resolution) (*Release, error) {
	switch fromGitHub := r.InstallKind == "github"; {
	case !r.OK && r.Reason == "ambiguous_slug":
		return nil, fmt.Errorf("several publishers have a skill of this name: ask for @OWNER/%s", ref.Slug)
	case !r.OK:
		return nil, fmt.Errorf("the registry will not install it: %q", cmp.Or(r.Message, r.Reason))
	case ref.RequestedReference != "" && (!fromGitHub || r.Trust.State != clawhub.NotScanned):
		return nil, errors.New("the registry did not resolve the reference to a commit on GitHub")
	case fromGitHub && !r.GitHub.pin():
		return nil, fmt.Errorf("the registry named no fixed folder on GitHub: %q at %q, %q", r.GitHub.Repo, r.GitHub.Commit, r.GitHub.Path)
	case fromGitHub:
		host := cmp.Or(strings.TrimRight(os.Getenv("CLAWHUB_GITHUB_CODELOAD_BASE_URL"), "/"), "https://codeload.github.com")
		target := host + "/" + r.GitHub.Repo + "/zip/" + r.GitHub.Commit
		return &Release{Ref: ref, Version: r.GitHub.Commit, GitHub: &r.GitHub, url: target}, nil
	}
	target, err := c.base.Parse(r.Archive.DownloadURL)
	if err != nil || r.Archive.DownloadURL == "" || jscompat.Trim(r.Archive.Version) == "" {
		return nil, errors.New("the registry named no version or no download")
	}
	return &Release{Ref: ref, Version: r.Archive.Version, url: target.String()}, nil
}

// Download gets the release's archive.
func (c *Client) Download(ctx context.Context, r *Release, opts download.Options) (*download.File, error) {
	resp, err := c.open(ctx, r.url, nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return download.Save(resp.Body, resp.ContentLength, opts)
}

// Verification is the registry's report on a release, with the keys that a lock entry keeps.
type Verification struct{ *jscompat.Object }

// Verification gets the report on a release.
func (c *Client) Verification(ctx context.Context, r *Release) (Verification, error) {
	params := query{"ownerHandle": r.Ref.OwnerHandle, "reference": r.Ref.RequestedReference}
	if r.GitHub == nil {
		params["version"] = r.Version
	}
	var report *jscompat.Object
	if err := c.call(ctx, c.endpoint(skillPath(r.Ref)+"/verify", params), nil, &report); err != nil {
		return Verification{}, err
	}
	kept := new(jscompat.Object)
	for _, key := range []string{"schema", "ok", "decision", "reasons", "card", "artifact", "provenance", "security", "signature"} {
		if value, ok := report.Lookup(key); ok {
			kept.Set(key, value)
		}
	}
	return Verification{kept}, nil
}

// Check fails unless tree has every file that the report lists, with the listed digest. The registry adds
// files of its own to a download, so tree may have more.
func (v Verification) Check(tree clawhub.Tree) error {
	digests := make(map[string]string, len(tree))
	for _, entry := range tree {
		digests[entry.Path] = entry.SHA256
	}
	for _, item := range jscompat.Member[[]any](jscompat.Member[*jscompat.Object](v.Object, "artifact"), "files") {
		file, _ := item.(*jscompat.Object)
		name, want := jscompat.Member[string](file, "path"), jscompat.Member[string](file, "sha256")
		name = path.Clean(name)
		tracking := path.Dir(name) == clawhub.MetaDir || path.Dir(name) == clawhub.LegacyMetaDir // the publisher's own; not installed
		if want != "" && !tracking && !strings.EqualFold(digests[name], want) {
			return fmt.Errorf("%q in the download does not have the SHA-256 that the registry lists for it", name)
		}
	}
	return nil
}

// SourceURL returns the folder on GitHub that the registry itself imported the release from, or "".
func (v Verification) SourceURL() string {
	provenance := jscompat.Member[*jscompat.Object](v.Object, "provenance")
	text := func(key string) string { return jscompat.Trim(jscompat.Member[string](provenance, key)) }
	source := GitHub{Repo: text("repo"), Path: text("path"), Commit: text("commit")}
	if text("source") != "server-resolved-github-import" || !source.pin() {
		return ""
	}
	return (&url.URL{Scheme: "https", Host: "github.com", Path: path.Join(source.Repo, "tree", source.Commit, source.Path)}).String()
}
