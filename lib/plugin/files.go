package plugin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/safefs"
)

// Files gives the files of one package by absolute path. A path that leads out of it is safefs.ErrOutside.
type Files interface {
	// Stat follows links, and returns the path that it arrived at.
	Stat(path string) (realPath string, mode fs.FileMode, err error)
	ReadFile(path string, limit int64) ([]byte, error)
	ReadDir(path string) ([]string, error)
}

// folder is a package on disk.
type folder struct{ jail *safefs.Jail }

// Folder returns the files below dir.
func Folder(dir string) (Files, error) {
	jail, err := safefs.Confine(dir)
	return folder{jail}, err
}

func (f folder) Stat(path string) (string, fs.FileMode, error) {
	resolved, err := safefs.Resolve(path)
	if err != nil {
		return "", 0, err
	}
	if !f.jail.Holds(resolved) {
		return "", 0, safefs.ErrOutside
	}
	info, err := os.Stat(resolved)
	if err != nil {
		return "", 0, err
	}
	return resolved, info.Mode(), nil
}

func (f folder) ReadFile(path string, limit int64) ([]byte, error) {
	return f.jail.ReadFile(path, safefs.Follow, limit)
}

func (f folder) ReadDir(path string) ([]string, error) {
	dir, err := f.jail.OpenDir(path, safefs.Follow)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}

// find returns the first of the named files that the package has, or "". One that leads out of it is an error.
func (p *Plugin) find(names ...string) (string, error) {
	for _, name := range names {
		path, mode, err := p.Files.Stat(safefs.Abs(p.Root, name))
		if errors.Is(err, safefs.ErrOutside) {
			return "", err
		}
		if err == nil && mode.IsRegular() {
			return path, nil
		}
	}
	return "", nil
}

// stem returns a path without its extension.
func stem(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }

// IsTypeScript reports whether a file is TypeScript, by its name.
func IsTypeScript(path string) bool {
	ext := filepath.Ext(path)
	return ext == ".ts" || ext == ".mts" || ext == ".cts" || ext == ".tsx"
}
