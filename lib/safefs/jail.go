package safefs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Jail limits access to some folders. It judges a file by the real path of the open descriptor, so no
// link leads out of it, whenever the link was made. A nil Jail permits everything.
type Jail struct {
	roots []string
}

// Confine returns the Jail of dirs, or nil if there are none. A folder need not exist yet.
func Confine(dirs ...string) (*Jail, error) {
	if len(dirs) == 0 {
		return nil, nil //nolint:nilnil // the nil Jail is the one that permits everything
	}
	jail := &Jail{make([]string, len(dirs))}
	for i, dir := range dirs {
		if dir == "" { // an unset shell variable must not open up the working folder
			return nil, errors.New("the name of a folder to confine to is empty")
		}
		var err error
		if jail.roots[i], err = Resolve(dir); err != nil {
			return nil, err
		}
	}
	return jail, nil
}

// Holds reports whether a real path lies in the jail.
func (j *Jail) Holds(realPath string) bool {
	return j == nil || slices.ContainsFunc(j.roots, func(root string) bool { return Within(root, realPath) })
}

// Check fails with ErrOutside if path, which need not exist, leads out of the jail. A link may be swapped
// afterwards: to read or write, use Open or OpenDir.
func (j *Jail) Check(path string, links Links) error {
	if j == nil {
		return nil
	}
	dir, name := Split(path)
	if links == Follow || name == ".." || path != "" && path[len(path)-1] == '/' {
		dir, name = path, ""
	}
	resolved, err := Resolve(dir)
	if err == nil && !j.Holds(filepath.Join(resolved, name)) {
		return pathError("access", path, ErrOutside)
	}
	return err
}

// Stat describes the file at path, or with NoFollow the link itself.
func (j *Jail) Stat(path string, links Links) (Info, error) {
	if err := j.Check(path, links); err != nil {
		return Info{}, err
	}
	if links == Follow {
		return Stat(path)
	}
	return Lstat(path)
}

// Open opens a regular file for reading. Any other type is ErrNotFile.
func (j *Jail) Open(path string, links Links) (*File, error) {
	return regular(j.open(path, links, unix.O_RDONLY))
}

// ReadFile returns the content of a regular file of at most limit bytes.
func (j *Jail) ReadFile(path string, links Links, limit int64) ([]byte, error) {
	f, err := j.Open(path, links)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.ReadAll(limit)
}

// OpenDir opens a folder.
func (j *Jail) OpenDir(path string, links Links) (*Dir, error) {
	return asDir(j.open(path, links, unix.O_DIRECTORY))
}

// MkdirAll opens the folder at path, first making it and any missing parents. A file at path is EEXIST,
// and a dangling link ENOENT.
func (j *Jail) MkdirAll(path string, links Links, perm fs.FileMode) (*Dir, error) {
	dir, err := j.OpenDir(path, links)
	above, name := Split(path)
	if !Missing(err) || above == path {
		return dir, err
	}
	parent, err := j.MkdirAll(above, Follow, perm)
	if errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOENT) { // a file or a dangling link is above
		err = pathError("mkdir", path, unix.ENOTDIR)
	}
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	mkdirErr := unix.Mkdirat(parent.fd, name, uint32(perm))
	dir, err = j.OpenDir(path, links)
	dangling := errors.Is(mkdirErr, unix.EEXIST) && errors.Is(err, unix.ENOENT)
	if err != nil && mkdirErr != nil && !dangling {
		return nil, pathError("mkdir", path, mkdirErr)
	}
	return dir, err
}

func (j *Jail) open(path string, links Links, flags int) (*File, error) {
	f, err := open(unix.AT_FDCWD, path, path, flags|int(links))
	if err != nil {
		// Whether something exists outside is not ours to tell either.
		if outside := j.Check(path, links); errors.Is(outside, ErrOutside) {
			return nil, outside
		}
		return nil, err
	}
	if j == nil {
		return f, nil
	}
	resolved, err := f.RealPath()
	if err == nil && !j.Holds(resolved) {
		err = pathError("open", path, ErrOutside)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
