package inspect

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/archive"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/inspect/guest"
	"ockit/lib/safefs"
)

// MaxTarballBytes is the most that the files of a tarball may hold, apart from its node_modules.
const MaxTarballBytes = 256 << 20

// A tarball is a package in memory. Its files have paths below that of the tarball itself.
type tarball struct {
	root    string
	files   map[string][]byte // nil for one that is too large, or in node_modules
	folders map[string][]string
	size    int64
}

// readTarball reads an npm tarball, which has the package in its top folder.
func readTarball(ctx context.Context, path string) (*tarball, error) {
	file, err := anywhere.Open(path, safefs.Follow)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	t := &tarball{root: path, files: map[string][]byte{}, folders: map[string][]string{path: nil}}
	scanned, err := archive.ScanFunc(ctx, io.NewSectionReader(file, 0, file.Info.Size), t.add)
	if err == nil {
		_, err = scanned.Place(archive.Strip(1)) // which refuses links that lead out
	}
	return t, err
}

func (t *tarball) add(e archive.Entry, content io.Reader) error {
	name := archive.Strip(1)(e.Name)
	if name == "" || !e.Mode.IsRegular() { // an install drops links
		return nil
	}
	var data []byte
	if e.Size <= guest.MaxFileBytes && !strings.HasPrefix(name, "node_modules/") {
		if t.size += e.Size; t.size > MaxTarballBytes {
			return fmt.Errorf("its files are over the limit of %d MiB", MaxTarballBytes>>20)
		}
		data = make([]byte, e.Size)
		n, _ := io.ReadFull(content, data) // the scan reads on, and meets any error again
		data = data[:n]
	}
	path := filepath.Join(t.root, name)
	t.files[path] = data
	for known := false; !known; path = filepath.Dir(path) {
		dir := filepath.Dir(path)
		_, known = t.folders[dir]
		t.folders[dir] = append(t.folders[dir], filepath.Base(path))
	}
	return nil
}

func (t *tarball) Stat(path string) (string, fs.FileMode, error) {
	path = filepath.Clean(path)
	if !safefs.Within(t.root, path) {
		return "", 0, safefs.ErrOutside
	}
	if _, ok := t.files[path]; ok {
		return path, 0o644, nil
	}
	if _, ok := t.folders[path]; ok {
		return path, fs.ModeDir | 0o755, nil
	}
	return "", 0, os.ErrNotExist
}

func (t *tarball) ReadFile(path string, limit int64) ([]byte, error) {
	path, _, err := t.Stat(path)
	data := t.files[path]
	if err == nil && (data == nil || int64(len(data)) > limit) {
		return nil, safefs.ErrTooLarge
	}
	return data, err
}

func (t *tarball) ReadDir(path string) ([]string, error) {
	path, _, err := t.Stat(path)
	return t.folders[path], err
}

// anywhere is the Jail that permits every path, for the files that the user names.
var anywhere *safefs.Jail

// finder finds plugins in folders and in tarballs.
func (in *inspector) finder(ctx context.Context) plugin.Finder {
	return plugin.Finder{Host: in.host, Archive: func(path string) []*plugin.Plugin {
		if !archive.Named(path) && filepath.Ext(path) != ".tar" {
			return nil
		}
		files, err := readTarball(ctx, path)
		if err != nil {
			return plugin.Stub(filepath.Base(path), finding.BadTarball.At(finding.Site{File: path}, "%v", err))
		}
		return plugin.Open(path, files, plugin.Configured, in.host)
	}}
}
