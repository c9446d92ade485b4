package memory

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// Files is the maintenance side of a workspace: plain file operations, none of which leaves it.
type Files struct {
	dir  string // as the workspace spells it
	root string // its real path
	jail *safefs.Jail
}

// Files returns the workspace's files as they are now placed.
func (w *Workspace) Files() (Files, error) {
	jail, root, err := w.inside()
	return Files{w.Dir, root, jail}, err
}

// links says how to treat a link at path. The workspace itself may be one; nothing that we write into may.
func (f Files) links(path string) safefs.Links {
	if relative(f.dir, path) == "." {
		return safefs.Follow
	}
	return safefs.NoFollow
}

// readFile returns the bytes of a file, which JSON shows as base64.
func (f Files) readFile(path string) ([]byte, error) {
	return f.jail.ReadFile(path, safefs.Follow, maxWholeFile)
}

type fileType struct {
	IsFile         bool `json:"isFile"`
	IsDirectory    bool `json:"isDirectory"`
	IsSymbolicLink bool `json:"isSymbolicLink"`
}

type fileStat struct {
	fileType
	Size    int64   `json:"size"`
	MtimeMs float64 `json:"mtimeMs"`
	Mode    uint32  `json:"mode"`
}

func (f Files) stat(path string, follow bool) (fileStat, error) {
	links := safefs.Follow
	if !follow {
		links = f.links(path)
	}
	info, err := f.jail.Stat(path, links)
	return fileStat{fileType{info.IsRegular(), info.IsDir(), info.IsSymlink()}, info.Size, info.MtimeMs(), info.Mode}, err
}

type dirEntry struct {
	Name string `json:"name"`
	fileType
}

func (f Files) listDirectory(path string) ([]dirEntry, error) {
	dir, err := f.jail.OpenDir(path, safefs.Follow)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	found, err := dir.ReadDir(-1)
	entries := make([]dirEntry, len(found))
	for i, e := range found {
		entries[i] = dirEntry{e.Name(), fileType{e.Type().IsRegular(), e.IsDir(), e.Type() == fs.ModeSymlink}}
	}
	slices.SortFunc(entries, func(a, b dirEntry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

// mkdir makes the folder at path and those above it, the workspace included.
func (f Files) mkdir(path string) error {
	if err := f.jail.Check(path, safefs.Follow); err != nil {
		return err
	}
	if err := os.MkdirAll(f.root, 0o777); err != nil {
		return err
	}
	dir, err := f.jail.MkdirAll(path, safefs.Follow, 0o777)
	if err != nil {
		return err
	}
	return dir.Close()
}

func (f Files) rename(from, to string) error {
	fromPath, fromName := safefs.Split(from)
	toPath, toName := safefs.Split(to)
	source, err := f.jail.OpenDir(fromPath, safefs.Follow)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := f.jail.OpenDir(toPath, safefs.Follow)
	if err != nil {
		return err
	}
	defer target.Close()
	if err := safefs.LockBoth(source, target); err != nil {
		return err
	}
	if spelledAsFolder(from) || spelledAsFolder(to) {
		if info, err := source.Lstat(fromName); err == nil && !info.IsDir() {
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: syscall.ENOTDIR}
		}
	}
	return source.Rename(fromName, target, toName)
}

// spelledAsFolder reports whether path ends in a slash, which safefs.Split drops.
func spelledAsFolder(path string) bool { return strings.HasSuffix(path, "/") }

// resolveWritePath returns the real path that a write to path would reach. Its folder must exist.
func (f Files) resolveWritePath(path string) (string, error) {
	if err := f.jail.Check(path, safefs.Follow); err != nil {
		return "", err
	}
	resolved, err := safefs.RealPath(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	// Both the folder that path spells and the one that a dangling link points into must be there.
	if resolved, err = safefs.Resolve(path); err == nil {
		spelled, _ := filepath.Split(path)
		_, spelledErr := safefs.Stat(spelled + ".")
		_, err = safefs.Stat(filepath.Dir(resolved))
		err = cmp.Or(spelledErr, err)
	}
	return resolved, err
}

// resolveDreamsPath returns the spelling of the dream diary that exists, or else the usual one.
func (f Files) resolveDreamsPath() (string, error) {
	for _, name := range []string{"DREAMS.md", "dreams.md"} {
		path := filepath.Join(f.dir, name)
		if _, err := safefs.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return path, err
		}
	}
	return filepath.Join(f.dir, "DREAMS.md"), nil
}

func (f Files) readDreams(path string) (string, error) {
	data, err := f.jail.ReadFile(path, safefs.NoFollow, maxWholeFile)
	if noFile(err) {
		return "", nil
	}
	return jscompat.Decode(data), err
}

// Hash returns the text hash of the file at path. A missing file counts as empty.
func (f Files) Hash(path string) (string, error) {
	file, err := f.jail.Open(path, safefs.Follow)
	if errors.Is(err, fs.ErrNotExist) {
		return jscompat.Hash(nil), nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	return jscompat.HashText(file)
}
