package safefs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// ErrTooLarge is wrapped by the error for a file over a limit.
var ErrTooLarge = errors.New("file is too large")

// Links says what to do when the last name of a path is a symbolic link.
type Links int

// The choices. NoFollow refuses with ErrSymlink.
const (
	Follow   Links = 0
	NoFollow Links = unix.O_NOFOLLOW
)

// File is an open file and what it was when opened.
type File struct {
	*os.File
	Info Info
	fd   int
}

// ReadAll reads the rest of the file, or fails with ErrTooLarge past limit bytes.
func (f *File) ReadAll(limit int64) ([]byte, error) {
	if f.Info.Size <= limit {
		buf := bytes.NewBuffer(make([]byte, 0, f.Info.Size+bytes.MinRead))
		if n, err := buf.ReadFrom(io.LimitReader(f, limit+1)); n <= limit {
			return buf.Bytes(), err
		}
	}
	return nil, pathError("read", f.Name(), fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit))
}

func openAt(dir int, name string, flags int, perm fs.FileMode) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, uint32(perm))
		return err
	})
	return fd, err
}

// open opens name in dir, whatever its type. O_NONBLOCK keeps a FIFO from blocking. Errors name path.
func open(dir int, name, path string, flags int) (*File, error) {
	fd, err := openAt(dir, name, flags|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, pathError("open", path, explain(err, dir, name, flags))
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		unix.Close(fd)
		return nil, pathError("stat", path, err)
	}
	return &File{os.NewFile(uintptr(fd), path), infoOf(&st), fd}, nil
}

// explain replaces the errnos with which open(2) refuses a link or a socket.
func explain(err error, dir int, name string, flags int) error {
	if flags&unix.O_NOFOLLOW != 0 && (errors.Is(err, unix.ELOOP) || errors.Is(err, unix.ENOTDIR)) {
		if info, err := statAt(dir, name, name, unix.AT_SYMLINK_NOFOLLOW); err == nil && info.IsSymlink() {
			return ErrSymlink
		}
	}
	if errors.Is(err, unix.ENXIO) {
		return ErrNotFile
	}
	return err
}

// regular passes on a regular file, and closes and refuses any other.
func regular(f *File, err error) (*File, error) {
	if err != nil || f.Info.IsRegular() {
		return f, err
	}
	f.Close()
	return nil, notRegular("open", f.Name(), f.Info)
}

// notRegular gives the refusal for a file of the wrong type. A folder is both ErrNotFile and EISDIR.
func notRegular(op, path string, info Info) error {
	switch {
	case info.IsSymlink():
		return pathError(op, path, ErrSymlink)
	case info.IsDir():
		return pathError(op, path, fmt.Errorf("%w: %w", ErrNotFile, unix.EISDIR))
	}
	return pathError(op, path, ErrNotFile)
}
