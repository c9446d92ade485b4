package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"ockit/lib/safefs"
)

// MaxDocument is the size limit of a file that [Access] reads or writes whole, in bytes. It is OpenClaw's.
const MaxDocument = 2 << 20

// Classes of failure. Test for them with errors.Is.
var (
	// ErrUnavailable says that a workspace is not ready, or has been stopped. No other files stand in for it.
	ErrUnavailable = errors.New("WORKSPACE_ACCESS_UNAVAILABLE")
	// ErrRefused says that the request is at fault, and would fail again.
	ErrRefused = errors.New("refused")
)

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }

// Refuse is fmt.Errorf for an error of the class ErrRefused.
func Refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// Access is a workspace, on this machine or on a paired node. It is safe for concurrent use.
// A name is a clean path relative to the workspace, and may pass through no link.
// The error for a missing file wraps fs.ErrNotExist.
type Access interface {
	// Root returns the workspace's absolute path on its host.
	Root() string
	// Ready returns nil, or an error that wraps ErrUnavailable. Ask it before answering from a cache.
	Ready() error

	// Memory, Skills and Watch run the workers' wire forms, as those of [Local] do.
	Memory(ctx context.Context, request string) ([]byte, error)
	Skills(ctx context.Context, operation, request string) ([]byte, error)
	Watch(ctx context.Context, kind Kind, request string, report func(line []byte) error) error
	// Change installs or removes a skill, and returns the worker's last line.
	Change(ctx context.Context, change Change, decide Decide) ([]byte, error)

	Stat(ctx context.Context, name string) (FileInfo, error)
	// Folders returns the names of the folders in one, which may be ".".
	Folders(ctx context.Context, name string) ([]string, error)
	ReadFile(ctx context.Context, name string) ([]byte, error)
	WriteFile(ctx context.Context, name string, content []byte) error
	// CreateFile publishes a whole file in one atomic step, or fails with fs.ErrExist.
	CreateFile(ctx context.Context, name string, content []byte) error
}

// FileInfo describes a file.
type FileInfo struct {
	Regular bool
	Size    int64
	MtimeMs float64
}

// LocalAccess is the Access to a workspace on this machine.
type LocalAccess struct {
	*Local
	// StateDir is where a skill is unpacked before it is installed.
	StateDir string
}

// Root returns Dir.
func (w LocalAccess) Root() string { return w.Dir }

// Ready returns nil.
func (LocalAccess) Ready() error { return nil }

// Stat describes a file, or a link itself.
func (w LocalAccess) Stat(_ context.Context, name string) (result FileInfo, err error) {
	err = w.inFolder(filepath.Dir(name), func(dir *safefs.Dir) error {
		info, err := dir.Lstat(filepath.Base(name))
		result = FileInfo{info.IsRegular(), info.Size, info.MtimeMs()}
		return err
	})
	return result, err
}

// Folders leaves out links.
func (w LocalAccess) Folders(_ context.Context, name string) (names []string, err error) {
	err = w.inFolder(name, func(dir *safefs.Dir) error {
		entries, err := dir.ReadDir(0)
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
		return err
	})
	return names, err
}

// ReadFile refuses a file with other hard links, which could be any file of the machine.
func (w LocalAccess) ReadFile(_ context.Context, name string) (content []byte, err error) {
	err = w.inFolder(filepath.Dir(name), func(dir *safefs.Dir) error {
		f, err := dir.Open(filepath.Base(name))
		if err != nil {
			return err
		}
		defer f.Close()
		if f.Info.Links > 1 {
			return &fs.PathError{Op: "read", Path: f.Name(), Err: safefs.ErrLinked}
		}
		content, err = f.ReadAll(MaxDocument)
		return err
	})
	return content, err
}

// WriteFile replaces a file atomically.
func (w LocalAccess) WriteFile(_ context.Context, name string, content []byte) error {
	return w.publish(name, content, false)
}

// CreateFile is WriteFile for a file that must not exist.
func (w LocalAccess) CreateFile(_ context.Context, name string, content []byte) error {
	return w.publish(name, content, true)
}

func (w LocalAccess) publish(name string, content []byte, exclusive bool) error {
	return w.inFolder(filepath.Dir(name), func(dir *safefs.Dir) error {
		return dir.WriteFile(filepath.Base(name), bytes.NewReader(content), safefs.WriteOptions{Exclusive: exclusive})
	})
}

// inFolder runs work in a folder of the workspace, and classes the refusals of the file system.
func (w LocalAccess) inFolder(name string, work func(*safefs.Dir) error) error {
	path := filepath.Join(w.Dir, name)
	dir, err := w.Jail.OpenDir(path, safefs.NoFollow)
	if err == nil {
		defer dir.Close()
		var actual string
		if actual, err = dir.RealPath(); err == nil && (actual != path || !safefs.Within(w.Dir, actual)) {
			return Refuse("%s passes through a symbolic link, or leaves the workspace", path)
		} else if err == nil {
			err = work(dir)
		}
	}
	for _, class := range []error{safefs.ErrOutside, safefs.ErrSymlink, safefs.ErrNotFile, safefs.ErrLinked, safefs.ErrTooLarge} {
		if errors.Is(err, class) {
			return refusal{err}
		}
	}
	return err
}
