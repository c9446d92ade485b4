package memory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
	"syscall"

	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/safefs"
	"ockit/lib/worker"
)

// AllLines selects to the end of a note.
const AllLines = math.MaxInt

// Note is an open note that an agent is allowed to read.
type Note struct {
	*safefs.File
	Path  string // relative to the workspace
	extra bool   // allowed only by an extra path
}

// OpenNote opens the note at path, which is absolute or relative to the workspace.
// An error for which safefs.Missing holds means that the note would be allowed, but is not there.
func (w *Workspace) OpenNote(path string, extraPaths []api.ExtraPath) (*Note, error) {
	if path = jscompat.Trim(path); path == "" {
		return nil, errors.New("the path of the note is empty")
	}
	path = safefs.Join(w.Dir, path)
	note := &Note{Path: w.Rel(path)}
	var err error
	if note.extra = !isNotePath(slashed(note.Path)); note.extra {
		note.File, err = w.openExtra(path, extraPaths)
	} else {
		note.File, err = w.openOwn(path)
	}
	if err != nil {
		return nil, withoutTypeCode(err)
	}
	return note, nil
}

// slashed reads a backslash as Windows does.
func slashed(path string) string { return strings.ReplaceAll(path, `\`, "/") }

func (w *Workspace) notAllowed(path string) error {
	return &worker.Error{Name: "Error", Code: "MEMORY_PATH_NOT_ALLOWED", Message: fmt.Sprintf(
		"%s is not a note: those are MEMORY.md, USER.md, DREAMS.md and the .md files under memory/ or an extra path", w.Rel(path))}
}

func (w *Workspace) openOwn(path string) (*safefs.File, error) {
	jail, root, err := w.inside()
	if err != nil {
		return nil, err
	}
	// A link may bring a folder of the workspace under memory/, but not the whole workspace.
	for dir := filepath.Dir(path); dir != w.Dir; dir = filepath.Dir(dir) {
		if resolved, _ := safefs.RealPath(dir); resolved == root {
			return nil, w.notAllowed(path)
		}
	}
	f, err := jail.Open(path, safefs.NoFollow)
	if errors.Is(err, safefs.ErrSymlink) {
		if outside := jail.Check(path, safefs.Follow); errors.Is(outside, safefs.ErrOutside) {
			return nil, outside
		}
	}
	return f, err
}

func (w *Workspace) openExtra(path string, extraPaths []api.ExtraPath) (*safefs.File, error) {
	extras, err := w.extras(Sources{ExtraPaths: extraPaths})
	if err != nil {
		return nil, err
	}
	refusal := w.notAllowed(path)
	for _, src := range extras {
		if !safefs.Within(src.path, path) || !src.admits(path) {
			continue
		}
		info, err := w.jail.Stat(src.path, safefs.NoFollow)
		if err == nil && (info.IsDir() || info.IsRegular() && path == src.path) {
			var f *safefs.File
			if f, err = w.openBelow(src.path, path); !errors.Is(err, safefs.ErrSymlink) && !errors.Is(err, syscall.ENOTDIR) {
				return f, err
			}
		} else if err != nil && !safefs.Missing(err) {
			refusal = err
		}
	}
	return nil, refusal
}

// openBelow opens path, and refuses a link anywhere from root down.
func (w *Workspace) openBelow(root, path string) (*safefs.File, error) {
	if path == root {
		return w.jail.Open(path, safefs.NoFollow)
	}
	dir, err := w.jail.OpenDir(root, safefs.NoFollow)
	names := strings.Split(relative(root, path), "/")
	for ; err == nil && len(names) > 1; names = names[1:] {
		defer dir.Close()
		dir, err = dir.OpenDir(names[0])
	}
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Open(names[0])
}

// Lines returns the bytes of count lines from line from, which counts from 1, and whether more lines follow.
// It takes constant memory.
func (n *Note) Lines(from, count int) (text *io.SectionReader, more bool, err error) {
	start, err := n.skip(0, from-1)
	if err != nil {
		return nil, false, err
	}
	end, err := n.skip(start, count)
	return io.NewSectionReader(n, start, end-start), end < n.Info.Size, err
}

// skip returns the offset that lies so many lines after offset, or else that of the end.
func (n *Note) skip(offset int64, lines int) (int64, error) {
	if lines == AllLines {
		return n.Info.Size, nil
	}
	buf := make([]byte, min(n.Info.Size-offset, 64<<10))
	for rest := io.NewSectionReader(n, offset, n.Info.Size-offset); lines > 0; {
		size, err := rest.Read(buf)
		if size == 0 && errors.Is(err, io.EOF) {
			break
		} else if size == 0 {
			return 0, err
		}
		chunk := buf[:size]
		if found := bytes.Count(chunk, []byte("\n")); found < lines {
			lines, chunk = lines-found, nil
		}
		for ; chunk != nil && lines > 0; lines-- {
			_, chunk, _ = bytes.Cut(chunk, []byte("\n"))
		}
		offset += int64(size - len(chunk))
	}
	return offset, nil
}
