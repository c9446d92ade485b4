package skills

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
)

// maxEntries bounds the memory that listing one folder takes.
const maxEntries = 100_000

// folder is a place that a walk has reached.
type folder struct {
	path   string // as it is reported, through any links
	real   string // for a link, right only once it is resolved
	isLink bool
	depth  int
	parent *folder
}

func (f *folder) child(name string) *folder {
	return &folder{path: join(f.path, name), real: join(f.real, name), depth: f.depth + 1, parent: f}
}

// join is filepath.Join for a clean folder and a plain name.
func join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// children returns the entries of f that may lead to a skill: folders and links that are not hidden.
func (f *folder) children(entries []fs.DirEntry) (children []*folder) {
	for _, entry := range entries {
		name, isLink := entry.Name(), entry.Type()&fs.ModeSymlink != 0
		if (entry.IsDir() || isLink) && name[0] != '.' && name != "node_modules" {
			child := f.child(name)
			child.isLink = isLink
			children = append(children, child)
		}
	}
	return children
}

// list returns the entries of f in JavaScript's order.
func (w *walker) list(f *folder) ([]fs.DirEntry, error) {
	w.watch.Dir(f.path)
	dir, err := w.Jail.OpenDir(f.real, safefs.Follow)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return readDir(dir, maxEntries)
}

func readDir(dir *safefs.Dir, limit int) ([]fs.DirEntry, error) {
	entries, err := dir.ReadDir(limit + 1)
	switch {
	case len(entries) > limit:
		return nil, &fs.PathError{Op: "list", Path: dir.Name(), Err: fmt.Errorf("it has more than %d entries", limit)}
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return jscompat.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// hasSkillFile reports whether anything in f is named SKILL.md, or may be. Loading it tells the rest.
func (w *walker) hasSkillFile(f *folder) bool {
	if w.watch != nil {
		w.watch.Name(join(f.path, catalog.FileName))
	}
	_, err := safefs.Lstat(join(f.real, catalog.FileName))
	return !safefs.Missing(err)
}

// watchLink makes it matter what is at path, and at the end of any link there.
func (w *walker) watchLink(path string) {
	if w.watch == nil {
		return
	}
	w.watch.Name(path)
	if target, err := safefs.Resolve(path); err == nil && w.Jail.Holds(target) {
		w.watch.Name(target)
	}
}

// leadsToFolder resolves the link f, and reports whether a folder in the jail is at its end.
func (w *walker) leadsToFolder(f *folder) bool {
	w.watchLink(f.path)
	info, err := w.Jail.Stat(f.real, safefs.Follow)
	if err == nil {
		f.real, err = safefs.RealPath(f.real)
	}
	switch {
	case safefs.Missing(err):
		w.fail(f, finding.Link.At(0, "the link leads nowhere").Fixed("mend or remove it"))
	case err != nil:
		w.fail(f, unreadable(err))
	}
	return err == nil && info.IsDir()
}

// admits reports whether the walk may go on into f: the source's rule for links allows it, and it is no cycle.
func (w *walker) admits(f, base *folder) bool {
	for above := f.parent; above != nil; above = above.parent {
		if above.real == f.real {
			w.fail(f, finding.Link.At(0, "a link leads back to %s", above.path).Fixed("remove the link"))
			return false
		}
	}
	source, within := w.root.Source, func(dir string) bool { return safefs.Within(dir, f.real) }
	if within(base.real) || source.FollowsAnyLink() || source.FollowsAllowedLinks() && slices.ContainsFunc(w.allowed, within) {
		return true
	}
	fix := "copy the folder here instead"
	if source.FollowsAllowedLinks() {
		fix = "add " + f.real + " to skills.load.allowSymlinkTargets"
	}
	w.fail(f, finding.Link.At(0, "the link leads out of its root, to %s", f.real).Fixed("%s", fix))
	return false
}

// unreadable explains why a file or folder could not be read.
func unreadable(err error) *finding.Finding {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if errors.Is(err, safefs.ErrOutside) {
		return finding.Link.At(0, "it lies %v", err).Fixed("permit its folder with --confine")
	}
	return finding.Unreadable.At(0, "it cannot be read: %v", err).Fixed("check its type and its permissions")
}
