package safefs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"ockit/lib/interrupt"
)

// stageName is the name that a new file has for the instant before it replaces the old one. It is used
// only under the folder's lock, so one name serves, and the next writer knows what to tidy.
const stageName = ".ockit-stage.tmp"

// PublishError is a failure in or after the step that makes a change visible.
// After any other error the target is as it was.
type PublishError struct {
	Committed bool // the change is in place; otherwise that is uncertain
	Err       error
}

func (e *PublishError) Error() string { return e.Err.Error() }
func (e *PublishError) Unwrap() error { return e.Err }

// WriteOptions tunes WriteFile. The zero value replaces unconditionally and creates private files.
type WriteOptions struct {
	// Perm is the mode of a new file, less the umask. Zero means 0600.
	Perm fs.FileMode
	// ResetPerm gives an existing file Perm too, where it would keep its own mode.
	ResetPerm bool
	// Exclusive fails with EEXIST rather than replace anything.
	Exclusive bool
	// Check runs under the lock, just before the change. An error from it stops the write.
	Check func() error
}

func (o WriteOptions) perm() fs.FileMode { return cmp.Or(o.Perm, 0o600) }

// WriteFile gives name the content, atomically and durably. An existing file must be regular, and keeps
// its mode and, if we may set it, its owner. The content is read before the lock is taken, so a slow
// source delays nobody; an error from it changes nothing. The folder stays locked until Close.
func (d *Dir) WriteFile(name string, content io.Reader, opts WriteOptions) error {
	s, err := d.newStage(opts)
	if err != nil {
		return pathError("write", d.Path(name), err)
	}
	defer s.file.Close()
	if err := s.fill(content); err != nil {
		return pathError("write", d.Path(name), err)
	}
	if err := d.Lock(); err != nil {
		return err
	}
	old, err := d.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case opts.Exclusive:
		return pathError("create", d.Path(name), unix.EEXIST)
	case !old.IsRegular():
		return notRegular("write", d.Path(name), old)
	default:
		s.old = &old
	}
	if opts.Check != nil {
		if err := opts.Check(); err != nil {
			return err
		}
	}
	_, release := interrupt.Hold()
	defer release()
	if err := s.publish(name); err != nil {
		return pathError("write", d.Path(name), err)
	}
	return d.sync()
}

// stage is a file without a name, so that nothing is left of it however the process ends.
type stage struct {
	dir      *Dir
	file     *os.File
	linkable bool  // file is on the folder's file system and can be given a name
	old      *Info // the file to replace, if any
	opts     WriteOptions
}

func (d *Dir) newStage(opts WriteOptions) (*stage, error) {
	fd, err := d.openUnnamed(opts.perm())
	if err == nil {
		return &stage{dir: d, file: os.NewFile(uintptr(fd), d.Name()), linkable: true, opts: opts}, nil
	}
	if !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	return d.newSpool(opts)
}

// newSpool serves macOS, NFS and FAT, which have no O_TMPFILE: the content waits in the temporary folder.
func (d *Dir) newSpool(opts WriteOptions) (*stage, error) {
	file, err := Scratch()
	if err != nil {
		return nil, err
	}
	return &stage{dir: d, file: file, opts: opts}, nil
}

// Scratch returns an empty file in the temporary folder. It has no name, so it is gone once closed.
func Scratch() (*os.File, error) {
	if dir, err := (*Jail)(nil).OpenDir(os.TempDir(), Follow); err == nil {
		defer dir.Close()
		if fd, err := dir.openUnnamed(0o600); err == nil {
			return os.NewFile(uintptr(fd), dir.Name()), nil
		}
	}
	_, release := interrupt.Hold()
	defer release()
	file, err := os.CreateTemp("", "ockit")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (s *stage) fill(content io.Reader) error {
	if _, err := io.Copy(s.file, content); err != nil || !s.linkable {
		return err
	}
	return s.file.Sync()
}

func (s *stage) publish(name string) error {
	if s.linkable && s.old == nil {
		return s.dir.linkUnnamed(s.file, name)
	}
	err := s.materialize()
	if err == nil {
		err = unix.Renameat(s.dir.fd, stageName, s.dir.fd, name)
		if err != nil && !Refused(err) {
			err = &PublishError{Err: err}
		}
	}
	if err != nil {
		_ = unix.Unlinkat(s.dir.fd, stageName, 0) // it may not have been made
	}
	return err
}

// materialize puts the content at stageName.
func (s *stage) materialize() error {
	if s.linkable {
		if err := s.inherit(s.file); err != nil {
			return err
		}
		return s.dir.linkUnnamed(s.file, stageName)
	}
	fd, err := openAt(s.dir.fd, stageName, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, s.opts.perm())
	if err != nil {
		return err
	}
	named := os.NewFile(uintptr(fd), s.dir.Path(stageName))
	defer named.Close()
	if err := s.inherit(named); err != nil {
		return err
	}
	if _, err := io.Copy(named, io.NewSectionReader(s.file, 0, 1<<62)); err != nil {
		return err
	}
	return named.Sync()
}

// inherit gives f the mode and owner of the file that it replaces.
func (s *stage) inherit(f *os.File) error {
	if s.old == nil {
		return nil
	}
	if !s.opts.ResetPerm {
		if err := f.Chmod(fs.FileMode(s.old.Mode).Perm()); err != nil {
			return err
		}
	}
	if f.Chown(int(s.old.UID), int(s.old.GID)) != nil { // only root may give a file away
		_ = f.Chown(-1, int(s.old.GID))
	}
	return nil
}

// Refused reports whether err is one with which a folder declines to have a file replaced.
func Refused(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EEXIST) || errors.Is(err, unix.EROFS)
}
