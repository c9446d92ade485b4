package watch

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"ockit/lib/safefs"
)

// Set collects what one scan looked at. Paths are absolute and clean, and need not exist. Its methods are
// safe for concurrent use and do nothing on a nil Set, so one function can both list and watch.
type Set struct {
	mu      sync.Mutex
	files   map[string]version
	folders map[string]*folder // by each path that leads there
	byInode map[inode]*folder
	newest  int64             // Unix nanoseconds
	kernel  *fsnotify.Watcher // nil when polling
	refusal error             // why kernel is nil, if it was wanted
	err     error             // the scan's
}

type inode struct{ dev, ino uint64 }

// version differs whenever the file has changed. The zero version equals that of no file.
type version struct {
	ino                uint64
	size, mtime, ctime int64
}

// folder is a watched folder and the entries that matter in it.
type folder struct {
	inode  inode
	listed bool              // every entry that comes or goes matters
	names  map[string]string // these do in any case; each with the path to report, if it is a file of the set
}

func newSet(useKernel bool) *Set {
	s := &Set{files: map[string]version{}, folders: map[string]*folder{}, byInode: map[inode]*folder{}}
	if useKernel {
		s.kernel, s.refusal = fsnotify.NewWatcher()
	}
	return s
}

// Dir says that the entries of a folder matter. Call it before listing the folder.
func (s *Set) Dir(path string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.watch(path); f != nil && !f.listed {
		f.listed = true
		if info, err := safefs.Stat(path); err == nil {
			s.newest = max(s.newest, info.Ctime)
		}
	}
}

// Name says that it matters what is at path, without making it a file of the set. Call it before looking.
func (s *Set) Name(path string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.await(path, "")
}

// File puts the file at path in the set, if there is one. A link stands for the file that it leads to.
func (s *Set) File(path string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.await(path, path)
	info, err := safefs.Lstat(path)
	if err == nil && info.IsSymlink() {
		if target, err := safefs.Resolve(path); err == nil {
			s.await(target, path)
		}
		info, err = safefs.Stat(path)
	}
	if err == nil && info.IsRegular() {
		s.files[path] = version{info.Ino, info.Size, info.Mtime, info.Ctime}
		s.newest = max(s.newest, info.Ctime)
	}
}

// await makes one entry of a folder matter.
func (s *Set) await(path, file string) {
	dir, name := safefs.Split(path)
	if dir == path {
		return
	}
	if f := s.watch(dir); f != nil && f.names[name] == "" {
		f.names[name] = file
	}
}

// watch places a watch on the folder at path. If there is none it returns nil, and awaits one.
func (s *Set) watch(path string) *folder {
	if f, ok := s.folders[path]; ok {
		return f
	}
	id := folderAt(path)
	if id == (inode{}) {
		s.folders[path] = nil
		s.await(path, "")
		return nil
	}
	f := s.byInode[id]
	if f == nil {
		f = &folder{inode: id, names: map[string]string{}}
		s.byInode[id] = f
		s.subscribe(path)
	}
	s.folders[path] = f
	return f
}

func (s *Set) subscribe(path string) {
	if s.kernel == nil {
		return
	}
	// A folder that is gone or closed to us is the scan's to report.
	if err := s.kernel.Add(path); err != nil && !safefs.Missing(err) && !errors.Is(err, fs.ErrPermission) {
		s.refusal = err
		s.stop()
	}
}

// folderAt identifies the folder at path. The zero inode means that there is none.
func folderAt(path string) inode {
	if info, err := safefs.Stat(path); err == nil && info.IsDir() {
		return inode{info.Dev, info.Ino}
	}
	return inode{}
}

func (s *Set) stop() {
	if s.kernel != nil {
		s.kernel.Close()
		s.kernel = nil
	}
}

// wait returns when it is time to scan again.
func (s *Set) wait(ctx context.Context, debounce time.Duration) {
	var events <-chan fsnotify.Event
	var lost <-chan error
	if s.kernel != nil {
		events, lost = s.kernel.Events, s.kernel.Errors
	}
	tick := time.Tick(interval)
	var quiet, overdue <-chan time.Time
	for {
		select {
		case event := <-events:
			if !s.matters(event) {
				continue
			}
		case <-lost:
		case <-tick:
			if quiet == nil && (s.kernel == nil || s.err != nil || s.displaced()) {
				return
			}
			continue
		case <-quiet:
			return
		case <-overdue:
			return
		case <-ctx.Done():
			return
		}
		if quiet = time.After(debounce); overdue == nil {
			overdue = time.After(maxDebounces * debounce)
		}
	}
}

// matters reports whether an event may have changed the set.
func (s *Set) matters(event fsnotify.Event) bool {
	if _, ok := s.folders[event.Name]; ok {
		return true
	}
	f := s.folders[filepath.Dir(event.Name)]
	if f == nil {
		return true
	}
	file, named := f.names[filepath.Base(event.Name)]
	if _, ok := s.files[file]; ok && event.Has(fsnotify.Write) {
		s.files[file] = version{} // a write just after the scan may leave size and times as they were
	}
	return named || f.listed && !event.Has(fsnotify.Write)
}

// displaced reports whether a path now leads to another folder with no event to say so,
// as when a folder above the watched ones is moved or a link there is changed.
func (s *Set) displaced() bool {
	for path, f := range s.folders {
		if above := s.folders[filepath.Dir(path)]; f != nil && above != nil && above.listed {
			continue
		}
		var was inode
		if f != nil {
			was = f.inode
		}
		if folderAt(path) != was {
			return true
		}
	}
	return false
}
