package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ockit/lib/archive"
	"ockit/lib/archive/download"
	"ockit/lib/clawhub"
	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/install/policy"
)

// sourceOrigin is the content of catalog.SourceOriginFile.
type sourceOrigin struct {
	Version     int       `json:"version"`
	Source      string    `json:"source"` // "path" or "git"
	Spec        string    `json:"spec"`
	Slug        string    `json:"slug"`
	InstalledAt int64     `json:"installedAt"`
	Git         gitOrigin `json:"git,omitzero"`
	// FileTreeSHA256 is our addition, which OpenClaw ignores. Without it local edits could not be noticed.
	FileTreeSHA256 string `json:"fileTreeSha256,omitzero"`
}

// readSourceOrigin returns nil if the skill in dir has no usable origin file.
func readSourceOrigin(ws clawhub.Workspace, dir string) *sourceOrigin {
	var origin sourceOrigin
	data, err := ws.Jail.ReadFile(filepath.Join(dir, catalog.SourceOriginFile), safefs.Follow, catalog.MaxSourceOriginBytes)
	if err != nil || jscompat.Parse(data, &origin) != nil || origin.Version != 1 {
		return nil
	}
	return &origin
}

func writeSourceOrigin(ws clawhub.Workspace, dir string, origin any) error {
	return ws.WriteMeta(filepath.Join(dir, catalog.SourceOriginDir), catalog.SourceOriginName, origin)
}

func sourceDigest(ws clawhub.Workspace, dir string) (string, error) {
	tree, err := ws.Survey(dir)
	return clawhub.Digest(slices.DeleteFunc(tree, func(e clawhub.Entry) bool {
		return e.Path == catalog.SourceOriginDir || e.Path == catalog.SourceOriginFile
	})), err
}

// RecordSource gives an installed skill the origin of a folder or git install, in place of any from ClawHub.
func RecordSource(ws clawhub.Workspace, origin *jscompat.Object) error {
	slug := jscompat.Member[string](origin, "slug")
	target, err := ws.InstallDir(slug)
	if err != nil {
		return err
	}
	_, release := interrupt.Hold()
	defer release()
	if err := writeSourceOrigin(ws, target, origin); err != nil {
		return err
	}
	dir, err := ws.Jail.OpenDir(target, safefs.Follow)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := errors.Join(removeAll(dir, clawhub.MetaDir), removeAll(dir, clawhub.LegacyMetaDir)); err != nil {
		return err
	}
	if slug, err = clawhub.TrackedSlug(slug); err != nil {
		return err
	}
	return ws.Track(slug, nil)
}

// A source is a folder, an archive or a repository, ready to be staged.
type source struct {
	origin  sourceOrigin
	name    string // the slug to fall back on
	fill    func(ctx context.Context, s *stage) error
	archive *download.File // nil for the other kinds
}

func (a attempt) fromSource() (result Result, err error) {
	if _, err := a.Workspace.ReadLock(); err != nil {
		return result, err
	}
	src := &source{origin: sourceOrigin{Version: 1, Source: "path", Spec: localPath(a.Source)}}
	switch a.Kind() {
	case FromGit:
		err = a.openGit(src)
	case FromArchive:
		err = a.openArchive(src)
	default:
		err = a.openFolder(src)
	}
	if src.archive != nil {
		defer src.archive.Close()
	}
	if err != nil {
		return result, err
	}
	err = inStage(a.Workspace, func(ctx context.Context, s *stage) (err error) {
		if err = src.fill(ctx, s); err == nil {
			result, err = a.publishSource(ctx, s, src)
		}
		return err
	})
	result.Source, result.Version = src.origin.Spec, src.origin.Git.Commit
	return result, err
}

func (a attempt) publishSource(ctx context.Context, s *stage, src *source) (_ Result, err error) {
	ws, origin := a.Workspace, src.origin
	if err := cmp.Or(s.build(clean), requireMarker(ws, s.newDir(), []string{catalog.FileName})); err != nil {
		return Result{}, fmt.Errorf("%s: %w", origin.Spec, err)
	}
	if origin.Slug, err = a.slug(s, src.name); err != nil {
		return Result{}, err
	}
	if origin.FileTreeSHA256, err = sourceDigest(ws, s.newDir()); err != nil {
		return Result{}, err
	}
	if was := a.previous; was != nil && !a.Force && was.source.FileTreeSHA256 == origin.FileTreeSHA256 && was.version() == origin.Git.Commit {
		return a.unchanged(), nil
	}
	return a.publish(ctx, s, origin.policyRequest(), func() (journal, error) {
		origin.InstalledAt = time.Now().UnixMilli()
		return journal{Slug: origin.Slug, Track: true}, writeSourceOrigin(ws, s.newDir(), origin)
	})
}

// slug returns the name that was asked for, else the staged skill's own, else fallback.
func (a attempt) slug(s *stage, fallback string) (string, error) {
	if a.As != "" {
		return clawhub.ValidSlug(a.As)
	}
	own := readFrontmatter(a.Workspace, filepath.Join(s.newDir(), catalog.FileName)).Name()
	if slug, err := clawhub.ValidSlug(own); err == nil {
		return slug, nil
	}
	slug, err := clawhub.ValidSlug(fallback)
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoSlug, err)
	}
	return slug, nil
}

// ErrNoSlug is wrapped by the error for a source that needs Request.As.
var ErrNoSlug = errors.New("neither the skill's name nor its source's can name a folder")

func (o sourceOrigin) policyRequest() policy.Request {
	req := policy.Request{
		TargetName: o.Slug,
		Source:     policy.Source{Kind: "local-path", Authority: "user", Mutable: true},
		Origin:     policy.Origin{Type: o.Source, Spec: o.Spec, Commit: o.Git.Commit, Ref: o.Git.Ref},
		Action:     policy.Action{RequestedSpecifier: o.Spec},
		Skill:      policy.Install{InstallID: o.Source},
	}
	if o.Source == "git" {
		pinned := strings.EqualFold(o.Git.Ref, o.Git.Commit)
		req.Source = policy.Source{Kind: "git", Authority: "third-party", Mutable: !pinned, Network: true}
	}
	return req
}

func (a attempt) openFolder(src *source) error {
	dir := src.origin.Spec
	realDir, err := safefs.RealPath(dir)
	if err != nil {
		return err
	}
	// The copy leaves .git out, so replacing the source with it would lose that.
	if skills, err := safefs.Resolve(a.Workspace.SkillsDir()); err == nil && safefs.Within(skills, realDir) {
		return fmt.Errorf("%s is in the workspace's skills folder already", dir)
	}
	if err := requireMarker(a.Workspace, dir, []string{catalog.FileName}); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	src.name = filepath.Base(dir)
	src.fill = func(ctx context.Context, s *stage) error { return s.copyFrom(ctx, dir, safefs.Follow, ".git") }
	return nil
}

func (a attempt) openArchive(src *source) error {
	name := src.origin.Spec
	original, err := a.Workspace.Jail.Open(name, safefs.Follow)
	if err != nil {
		return err
	}
	defer original.Close()
	// A private copy, so that what is unpacked is what was verified.
	file, err := download.Save(original, original.Info.Size, download.Options{SHA256: a.SHA256})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	src.archive = file
	layout, top, err := layOut(context.Background(), file, "", []string{catalog.FileName})
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if src.name = top; top == "." || top == "package" {
		src.name, _, _ = strings.Cut(filepath.Base(name), ".")
	}
	src.fill = func(ctx context.Context, s *stage) error {
		return s.build(func(root *os.Root) error { return layout.Unpack(ctx, root) })
	}
	return nil
}

// layOut finds the skill in an archive: at its top, or in its one top folder that holds a marker file at
// the path inner. It returns that folder too.
func layOut(ctx context.Context, file *download.File, inner string, markers []string) (*archive.Layout, string, error) {
	scanned, err := archive.Scan(ctx, file.Content())
	if err != nil {
		return nil, "", err
	}
	var tops []string
	for _, entry := range scanned.Entries {
		top, _, _ := strings.Cut(entry.Name, "/")
		for _, dir := range []string{".", top} {
			holds := func(marker string) bool { return entry.Name == path.Join(dir, inner, marker) }
			if !entry.Mode.IsDir() && slices.ContainsFunc(markers, holds) {
				tops = append(tops, dir)
			}
		}
	}
	slices.Sort(tops)
	switch tops = slices.Compact(tops); {
	case len(tops) == 0:
		return nil, "", errNoSkillFile
	case slices.Contains(tops, "."):
		tops = []string{"."}
	case len(tops) > 1:
		return nil, "", fmt.Errorf("the archive holds %d skills, such as %q and %q", len(tops), tops[0], tops[1])
	}
	layout, err := scanned.Place(archive.Under(path.Join(tops[0], inner)))
	return layout, tops[0], err
}
