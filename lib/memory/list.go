package memory

import (
	"cmp"
	"errors"
	"io/fs"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/watch"
	"ockit/lib/worker"
)

// repairDir is where OpenClaw's doctor parks the files that it has merged.
const repairDir = ".openclaw-repair"

// Listing is the notes of a workspace, as absolute paths.
type Listing struct {
	Files   []string `json:"files"`
	Skipped []string `json:"skipped"` // extra paths that are links
	Missing []string `json:"-"`       // extra paths that do not exist
}

// List finds the notes. A folder that cannot be read fails it, because a Gateway drops from its index
// whatever is not listed.
func (w *Workspace) List(s Sources) (Listing, error) {
	l := lister{Workspace: w, passOver: func(path string, kind fs.FileMode) {
		if kind.IsRegular() && !utf8.ValidString(path) && strings.HasSuffix(path, ".md") {
			log.Printf("skipping %q: its name is not UTF-8", path)
		}
	}}
	if err := l.run(s); err != nil {
		return Listing{}, err
	}
	for _, err := range l.outside {
		log.Print("skipping an extra path: ", err)
	}
	if len(l.failures) > 0 {
		err := l.failures[0]
		return Listing{}, &worker.Error{Message: "list notes: " + err.Error(), Name: "MemorySourceScanError", Code: safefs.Code(err)}
	}
	return l.found, nil
}

// Scan returns the scan that watches exactly what List finds.
func (w *Workspace) Scan(s Sources) watch.Scan {
	warned := false
	return func(set *watch.Set) error {
		l := lister{Workspace: w, set: set, passOver: func(string, fs.FileMode) {}}
		err := l.run(s)
		if len(l.outside) > 0 && !warned {
			warned = true
			log.Print("not watching an extra path: ", l.outside[0])
		}
		for _, path := range l.found.Files {
			set.File(path)
		}
		return cmp.Or(err, errors.Join(l.failures...))
	}
}

// lister is one walk over the sources. It follows no link below a source.
type lister struct {
	*Workspace
	found    Listing
	set      *watch.Set                          // nil unless watching
	passOver func(path string, kind fs.FileMode) // is told of each file and link that is not a note
	seen     map[string]bool                     // real paths; nil while no two sources can overlap
	failures []error
	outside  []error // extra paths that lead out of the jail
}

func (l *lister) run(s Sources) error {
	extras, err := l.extras(s)
	if err != nil {
		return err
	}
	if len(extras) > 0 {
		l.seen = map[string]bool{}
	}
	l.workspace()
	for _, src := range extras {
		if !l.isRetired(src.path) {
			l.extra(src)
		}
	}
	return nil
}

// ok reports whether err is nil, and records it unless it only says that something is not there.
func (l *lister) ok(err error) bool {
	if err != nil && !safefs.Missing(err) && !errors.Is(err, safefs.ErrSymlink) {
		l.failures = append(l.failures, err)
	}
	return err == nil
}

func (l *lister) workspace() {
	names := []string{"MEMORY.md", "USER.md", "memory"}
	for _, name := range names {
		l.set.Name(filepath.Join(l.Dir, name))
	}
	dir, err := l.jail.OpenDir(l.Dir, safefs.Follow)
	if !l.ok(err) {
		return
	}
	defer dir.Close()
	// Names are looked up in the listing, so that their case counts on every file system.
	entries, realDir := l.entries(dir), l.realPath(dir.File)
	for _, name := range names {
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.name() == name }); i >= 0 && entries[i].kind.IsDir() == (name == "memory") {
			l.visit(source{path: l.Dir}, dir, realDir, entries[i])
		}
	}
}

func (l *lister) extra(src source) {
	if err := l.jail.Check(src.path, safefs.NoFollow); errors.Is(err, safefs.ErrOutside) {
		l.outside = append(l.outside, err)
		return
	}
	l.set.Name(src.path)
	switch info, err := safefs.Lstat(src.path); {
	case safefs.Missing(err):
		l.found.Missing = append(l.found.Missing, src.path)
	case !l.ok(err):
	case info.IsSymlink():
		l.found.Skipped = append(l.found.Skipped, src.path)
		l.passOver(src.path, fs.ModeSymlink)
	case info.IsDir():
		if dir, err := l.jail.OpenDir(src.path, safefs.NoFollow); l.ok(err) {
			l.walk(src, dir, l.realPath(dir.File))
		}
	case info.IsRegular() && src.admits(src.path):
		if resolved, err := safefs.RealPath(src.path); l.ok(err) {
			l.add(src.path, resolved)
		}
	}
}

// walk lists and closes dir, whose real path is realDir.
func (l *lister) walk(src source, dir *safefs.Dir, realDir string) {
	defer dir.Close()
	l.set.Dir(dir.Name())
	entries := l.entries(dir)
	slices.SortFunc(entries, func(a, b entry) int { return jscompat.Compare(a.key, b.key) })
	l.found.Files = slices.Grow(l.found.Files, len(entries))
	for _, e := range entries {
		l.visit(src, dir, realDir, e)
	}
}

func (l *lister) visit(src source, dir *safefs.Dir, realDir string, e entry) {
	path, resolved := dir.Path(e.name()), ""
	if l.seen != nil {
		resolved = strings.TrimSuffix(realDir, "/") + "/" + e.name()
	}
	switch {
	case e.name() == repairDir && e.kind.IsDir() || l.isRetired(path):
	case e.kind.IsDir():
		if sub, err := dir.OpenDir(e.name()); l.ok(err) {
			l.walk(src, sub, resolved)
		}
	case e.kind.IsRegular() && src.admits(path) && utf8.ValidString(path): // JSON could not name it otherwise
		l.add(path, resolved)
	default:
		l.passOver(path, e.kind)
	}
}

func (l *lister) add(path, resolved string) {
	if l.seen != nil {
		if l.seen[resolved] {
			return
		}
		l.seen[resolved] = true
	}
	l.found.Files = append(l.found.Files, path)
}

// isRetired reports whether path is the old name of MEMORY.md, or a parked copy of that.
func (w *Workspace) isRetired(path string) bool {
	rel, ok := strings.CutPrefix(path, w.Dir)
	return ok && (rel == "/memory.md" || safefs.Within("/"+repairDir+"/root-memory", rel))
}

func (l *lister) realPath(f *safefs.File) string {
	if l.seen == nil {
		return ""
	}
	path, err := f.RealPath()
	l.ok(err)
	return path
}

// entry is one name in a folder.
type entry struct {
	key  string // the name, with a slash after a folder's: sorting by it orders the whole paths
	kind fs.FileMode
}

func (e entry) name() string { return strings.TrimSuffix(e.key, "/") }

func (l *lister) entries(dir *safefs.Dir) []entry {
	found, err := dir.ReadDir(-1)
	l.ok(err)
	entries := make([]entry, len(found))
	for i, e := range found {
		if entries[i] = (entry{e.Name(), e.Type()}); e.IsDir() {
			entries[i].key += "/"
		}
	}
	return entries
}
