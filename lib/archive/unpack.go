package archive

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// Placement gives the path that an entry is unpacked at, or "" to leave it out.
type Placement func(name string) string

// Strip drops the first n names of every path, as tar's --strip-components does.
func Strip(n int) Placement {
	return func(name string) string {
		for i := 0; i < n && name != ""; i++ {
			_, name, _ = strings.Cut(name, "/")
		}
		return name
	}
}

// Under takes what is in the folder dir of the archive.
func Under(dir string) Placement {
	return func(name string) string {
		if rest, ok := strings.CutPrefix(name, dir+"/"); ok || dir == "." {
			return rest
		}
		return ""
	}
}

// Layout is an archive with a safe place for each entry.
type Layout struct {
	src     *io.SectionReader
	entries []Entry // as in the archive, but named by their places
}

// Place lays the archive out. It refuses a link that may lead out of the result, and entries that collide
// or lie below a file or link.
func (a *Archive) Place(place Placement) (*Layout, error) {
	l := &Layout{a.src, make([]Entry, len(a.Entries))}
	taken := folders{}
	for i, e := range a.Entries {
		name := e.Name
		if e.Name = place(name); e.Name == "" || e.Name == "." && e.Mode.IsDir() {
			continue
		}
		if e.Mode&fs.ModeSymlink != 0 && (len(e.target) > MaxPathBytes || !LinkStays(e.Name, e.target)) {
			return nil, refuse(name, "is a link to %.200q, which may lead outside the folder", e.target)
		}
		if e.copyOf != "" {
			if e.copyOf = place(e.copyOf); e.copyOf == "" {
				return nil, refuse(name, "is a hard link to a file outside the folder")
			}
		}
		if err := taken.claim(e.Name, e.Mode.IsDir()); err != nil {
			return nil, refuse(name, "%v", err)
		}
		l.entries[i] = e
	}
	return l, nil
}

// folders tells of each path in use whether it is a folder.
type folders map[string]bool

func (f folders) claim(name string, isDir bool) error {
	wasDir, used := f[name]
	switch {
	case isDir && (wasDir || name == "."):
		return nil
	case used || name == ".":
		return errors.New("collides with another entry, or lies below a file or link")
	case len(f) >= MaxEntries:
		return errors.New("needs more folders than the limit on entries allows")
	}
	f[name] = isDir
	return f.claim(path.Dir(name), true)
}

// Unpack writes the files into dest, which should be empty. Of a mode only "executable" is kept, and a hard
// link becomes a copy. Only a failing disk or the end of ctx stops it halfway.
func (l *Layout) Unpack(ctx context.Context, dest *os.Root) error {
	rest := l.entries
	lastDir := "."
	err := walk(ctx, l.src, func(stored Entry, content io.Reader) error {
		if len(rest) == 0 || rest[0].Name != "" && rest[0].copyOf == "" && rest[0].Size != stored.Size {
			return errors.New("the archive changed while it was read")
		}
		e := rest[0]
		rest = rest[1:]
		dir := path.Dir(e.Name)
		if e.Mode.IsDir() {
			dir = e.Name
		}
		if dir != lastDir {
			if err := dest.MkdirAll(dir, 0o755); err != nil {
				return err
			}
			lastDir = dir
		}
		if e.Name == "" || !e.Mode.IsRegular() {
			return nil
		}
		return writeFile(dest, e, content)
	})
	// Links come last, so that nothing is written through one where the file system ignores case.
	for _, e := range l.entries {
		if err == nil && e.Mode&fs.ModeSymlink != 0 {
			err = dest.Symlink(e.target, e.Name)
		}
	}
	return err
}

func writeFile(dest *os.Root, e Entry, content io.Reader) error {
	if e.copyOf != "" {
		original, err := dest.Open(e.copyOf)
		if err != nil {
			return err
		}
		defer original.Close()
		content = original
	}
	perm := fs.FileMode(0o644)
	if e.Mode&0o111 != 0 {
		perm = 0o755
	}
	f, err := dest.OpenFile(e.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
