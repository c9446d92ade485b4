// Package safefs reads files without leaving the folders it was given and without blocking,
// and writes them so that no reader, crash or rival writer ever meets half a file.
package safefs

import (
	"errors"
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

// Refusals of this package. They arrive inside an *fs.PathError.
var (
	ErrOutside = errors.New("outside the permitted folders")
	ErrSymlink = errors.New("is a symbolic link")
	ErrNotFile = errors.New("not a regular file")
	ErrLinked  = errors.New("has more than one hard link")
)

// Code returns the name of the errno in err, such as "ENOENT", or "" if there is none.
func Code(err error) string {
	errno, _ := errors.AsType[syscall.Errno](err)
	return unix.ErrnoName(errno)
}

// Missing reports whether err says that nothing is at a path.
func Missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR)
}

// pathError names the operation and path in err, and keeps nil.
func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// retry repeats a system call that a signal interrupted, as happens on FUSE and network file systems.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
