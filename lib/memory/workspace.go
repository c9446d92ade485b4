// Package memory lists, reads, writes and checks the notes of an OpenClaw workspace.
package memory

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"ockit/lib/safefs"
	"ockit/lib/worker"
)

// maxWholeFile limits the operations whose reply holds a whole file.
const maxWholeFile = 256 << 20

// Workspace is a folder of notes. It holds nothing open, so the folder may come and go.
type Workspace struct {
	Dir  string // absolute and clean, with its links unresolved
	jail *safefs.Jail
}

// New returns the workspace at dir. If confine names any folders, no file outside them is opened.
func New(dir string, confine []string) (*Workspace, error) {
	if dir == "" {
		return nil, errors.New("the workspace path is empty")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	jail, err := safefs.Confine(confine...)
	return &Workspace{dir, jail}, err
}

// Rel returns path relative to the workspace, going by its spelling alone.
func (w *Workspace) Rel(path string) string { return relative(w.Dir, path) }

func relative(base, path string) string {
	path, _ = filepath.Abs(path) // it fails only without a working folder, where no relative path opens either
	rel, _ := filepath.Rel(base, path)
	return rel
}

// inside returns the jail that holds only the workspace, and the workspace's real path.
func (w *Workspace) inside() (*safefs.Jail, string, error) {
	root, err := safefs.Resolve(w.Dir)
	if err != nil {
		return nil, "", err
	}
	if !w.jail.Holds(root) {
		return nil, "", &fs.PathError{Op: "open", Path: w.Dir, Err: safefs.ErrOutside}
	}
	jail, err := safefs.Confine(root)
	return jail, root, err
}

// isNotePath reports whether an agent may read the workspace file at rel.
func isNotePath(rel string) bool {
	root := rel == "MEMORY.md" || rel == "USER.md" || strings.EqualFold(rel, "dreams.md")
	return (root || strings.HasPrefix(rel, "memory/")) && strings.HasSuffix(rel, ".md")
}

// fsSafeError gives err the name and code with which OpenClaw refuses a path.
func fsSafeError(code string, err error) error {
	return &worker.Error{Message: err.Error(), Name: "FsSafeError", Code: code}
}

// withTypeCode names a refused link or special file as OpenClaw does, and passes any other error on.
func withTypeCode(err error) error {
	switch {
	case errors.Is(err, safefs.ErrSymlink):
		return fsSafeError("symlink", err)
	case errors.Is(err, safefs.ErrNotFile):
		return fsSafeError("not-file", err)
	}
	return err
}

// withoutTypeCode drops the errno from a refused folder, for the operations where OpenClaw gives none.
func withoutTypeCode(err error) error {
	if errors.Is(err, safefs.ErrNotFile) {
		return errors.New(err.Error())
	}
	return err
}

// noFile reports whether err says that there is no regular file at a path.
func noFile(err error) bool {
	return safefs.Missing(err) || errors.Is(err, safefs.ErrSymlink) || errors.Is(err, safefs.ErrNotFile)
}
