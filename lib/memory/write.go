package memory

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"

	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/safefs"
	"ockit/lib/worker"
)

// ConflictError says that a file is not the version that the writer had read.
type ConflictError struct {
	Path, Hash string // the hash that the file has now
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("%s has changed: its hash is now %s", e.Path, e.Hash)
}

// Unchanged returns the check that the file at path still has the text hash expected. An empty one checks nothing.
func (f Files) Unchanged(path, expected string) func() error {
	return func() error {
		if expected == "" {
			return nil
		}
		hash, err := f.Hash(path)
		if err == nil && hash != expected {
			return &ConflictError{path, hash}
		}
		return err
	}
}

// Replace gives the file at path its content atomically, and makes its folders. No other writer comes
// between check, which may be nil, and the change.
func (f Files) Replace(path string, content io.Reader, check func() error) error {
	parent, _ := safefs.Split(path)
	if err := f.mkdir(parent); err != nil {
		return err
	}
	return f.inFolder(path, func(dir *safefs.Dir, name string) error {
		return dir.WriteFile(name, content, safefs.WriteOptions{Check: check})
	})
}

// inFolder calls change with the open folder of path, and the name in it.
func (f Files) inFolder(path string, change func(dir *safefs.Dir, name string) error) error {
	parent, name := safefs.Split(path)
	dir, err := f.jail.OpenDir(parent, f.links(parent))
	if errors.Is(err, safefs.ErrSymlink) {
		if _, broken := f.jail.Stat(parent, safefs.Follow); safefs.Code(broken) != "" {
			return broken
		}
		return fsSafeError("not-file", err)
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if spelledAsFolder(path) {
		if info, _ := dir.Lstat(name); !info.IsDir() {
			return &fs.PathError{Op: "write", Path: path, Err: syscall.ENOTDIR}
		}
	}
	return change(dir, name)
}

// Append adds text to the file at path, on a new line, and makes its folders. It follows no link.
func (f Files) Append(path string, text []byte) error {
	return f.append(path, text, false, func(old *safefs.File) error {
		head := make([]byte, 4)
		if n, _ := old.Read(head); isUTF16(head[:n]) { // UTF-8 added to it could be read as neither
			return fmt.Errorf("append to %s: %w", path, errUTF16)
		}
		return nil
	})
}

// appendCorpus returns how many lines came before text.
func (f Files) appendCorpus(path, text string) (int, error) {
	var counter lineCounter
	err := f.append(path, []byte(text), true, func(old *safefs.File) error {
		_, err := io.Copy(&counter, old)
		return err
	})
	return counter.lines(), err
}

// append shows an existing file to examine, under the lock, before it adds to it.
func (f Files) append(path string, text []byte, private bool, examine func(old *safefs.File) error) error {
	parent, _ := safefs.Split(path)
	resolved, err := safefs.Resolve(parent)
	if err != nil {
		return err
	}
	if rel := relative(f.root, resolved); f.jail.Holds(resolved) && rel != relative(f.dir, parent) && rel != relative(f.root, parent) {
		return fmt.Errorf("append to %s: a folder above it %w", path, safefs.ErrSymlink)
	}
	if err := f.mkdir(parent); err != nil {
		return err
	}
	return f.inFolder(path, func(dir *safefs.Dir, name string) error {
		return dir.AppendLines(name, text, safefs.WriteOptions{ResetPerm: private, Check: func() error {
			old, err := dir.Open(name)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			defer old.Close()
			return examine(old)
		}})
	})
}

// commitContent replaces or deletes a file if it is still what the caller read.
func (f Files) commitContent(arg api.Loose[api.Commit]) error {
	c, path := arg.Value, arg.Value.FilePath.Value
	if !arg.OK {
		code := ""
		if arg.Given {
			code = invalidType
		}
		return typeError(code, "commitContent takes an object with filePath and content")
	}
	if err := checkFile("filePath", c.FilePath); err != nil {
		return err
	}
	var content *string
	if jscompat.Parse(c.Content, &content) != nil {
		return typeError(invalidType, `"content" must be a string or null`)
	}
	var asRead string // the hash of expectedContent
	if c.ExpectedContent != nil {
		asRead = jscompat.Hash([]byte(*c.ExpectedContent))
	}
	var err error
	if content == nil {
		err = f.remove(path, asRead)
	} else {
		err = f.rewrite(path, *content, asRead, c)
	}
	if _, ok := errors.AsType[*ConflictError](err); ok {
		return &worker.Error{Name: "MemoryWriteConflictError", Message: cmp.Or(c.ConflictMessage, err.Error())}
	}
	return err
}

func (f Files) remove(path, expected string) error {
	unchanged := f.Unchanged(path, cmp.Or(expected, "none")) // whoever has not read a file may not delete it
	parent, name := safefs.Split(path)
	dir, err := f.jail.OpenDir(parent, safefs.Follow)
	if err != nil {
		return cmp.Or(unchanged(), err)
	}
	defer dir.Close()
	if err := dir.Lock(); err != nil {
		return err
	}
	if err := unchanged(); err != nil {
		return err
	}
	return dir.Remove(name)
}

func (f Files) rewrite(path, content, asRead string, c api.Commit) error {
	return withTypeCode(f.inFolder(path, func(dir *safefs.Dir, name string) error {
		// We need no prefix, but a caller must not come to rely on one that OpenClaw refuses.
		if strings.ContainsAny(c.TempPrefix, "/\\\x00") || c.TempPrefix == "." || c.TempPrefix == ".." {
			return fsSafeError("invalid-path", fmt.Errorf("tempPrefix %q is not a plain name", c.TempPrefix))
		}
		opts := safefs.WriteOptions{Check: f.Unchanged(path, cmp.Or(c.ExpectedHash, asRead))}
		err := dir.WriteFile(name, strings.NewReader(content), opts)
		if !safefs.Refused(err) || !c.AllowInPlaceFallback || asRead == "" {
			return err
		}
		inPlaceErr := dir.Overwrite(name, []byte(content), f.Unchanged(path, asRead))
		if safefs.Refused(inPlaceErr) || safefs.Missing(inPlaceErr) {
			return err
		}
		return inPlaceErr
	}))
}
