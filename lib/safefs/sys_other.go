//go:build !linux

package safefs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// RealPath returns the absolute path of an existing file with every link resolved.
func RealPath(path string) (string, error) {
	if _, err := Stat(path); err != nil { // for the errno, which EvalSymlinks does not always give
		return "", err
	}
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path
	}
	return filepath.EvalSymlinks(path)
}

// RealPath returns where the open file is. It fails with EAGAIN if the path now leads to another file.
func (f *File) RealPath() (string, error) {
	path, err := RealPath(f.Name())
	if err != nil {
		return "", err
	}
	if now, err := Lstat(path); err != nil || !now.SameFile(f.Info) {
		return "", pathError("resolve", f.Name(), unix.EAGAIN)
	}
	return path, nil
}

func (*Dir) openUnnamed(fs.FileMode) (int, error) { return -1, errors.ErrUnsupported }

func (*Dir) linkUnnamed(*os.File, string) error { return errors.ErrUnsupported }
