package safefs

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Dir is an open folder. Its methods take single names and follow no link, so whatever they reach is as
// confined as the folder. Those that only read are safe for concurrent use.
type Dir struct {
	*File
	locked bool
}

func asDir(f *File, err error) (*Dir, error) {
	if err != nil {
		return nil, err
	}
	return &Dir{File: f}, nil
}

// Path returns the path of name, spelled from the path that the folder was opened by.
func (d *Dir) Path(name string) string { return strings.TrimSuffix(d.Name(), "/") + "/" + name }

// Lstat describes an entry.
func (d *Dir) Lstat(name string) (Info, error) {
	return statAt(d.fd, name, d.Path(name), unix.AT_SYMLINK_NOFOLLOW)
}

// Open opens a regular file for reading.
func (d *Dir) Open(name string) (*File, error) { return d.OpenFile(name, os.O_RDONLY) }

// OpenFile opens an existing regular file with the given flags.
func (d *Dir) OpenFile(name string, flags int) (*File, error) {
	return regular(open(d.fd, name, d.Path(name), flags|unix.O_NOFOLLOW))
}

// OpenDir opens a subfolder.
func (d *Dir) OpenDir(name string) (*Dir, error) {
	if name == ".." {
		return nil, pathError("open", d.Path(name), ErrOutside)
	}
	return asDir(open(d.fd, name, d.Path(name), unix.O_DIRECTORY|unix.O_NOFOLLOW))
}

// Lock waits until no other ockit writer is at work in the folder, and keeps them out until Close.
// It leaves no lock file, and it removes what a killed writer left behind.
func (d *Dir) Lock() error {
	if d.locked {
		return nil
	}
	if err := retry(func() error { return unix.Flock(d.fd, unix.LOCK_EX) }); err != nil {
		return pathError("lock", d.Name(), err)
	}
	d.locked = true
	_ = unix.Unlinkat(d.fd, stageName, 0) // nearly always absent; one that stays fails the next write
	return nil
}

// LockBoth locks two folders, which may be one, in an order that cannot deadlock.
func LockBoth(a, b *Dir) error {
	if cmp.Or(cmp.Compare(a.Info.Dev, b.Info.Dev), cmp.Compare(a.Info.Ino, b.Info.Ino)) > 0 {
		a, b = b, a
	}
	if err := a.Lock(); err != nil || a.Info.SameFile(b.Info) {
		return err
	}
	return b.Lock()
}

// Remove deletes an entry that is not a folder.
func (d *Dir) Remove(name string) error {
	if err := unix.Unlinkat(d.fd, name, 0); err != nil {
		return pathError("remove", d.Path(name), err)
	}
	return d.sync()
}

// Rename moves an entry into the folder to, replacing what is there.
func (d *Dir) Rename(name string, to *Dir, newName string) error {
	if err := unix.Renameat(d.fd, name, to.fd, newName); err != nil {
		return &os.LinkError{Op: "rename", Old: d.Path(name), New: to.Path(newName), Err: err}
	}
	return to.sync()
}

// sync makes a finished change of the folder's entries durable, where the file system can.
func (d *Dir) sync() error {
	err := d.Sync()
	if err == nil || errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return &PublishError{Committed: true, Err: err}
}
