package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ockit/lib/clitest"
)

// markdown is the scan of the .md files below root.
func markdown(root string) Scan {
	return func(s *Set) error {
		s.Name(root)
		return filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
			if err == nil && e.IsDir() {
				s.Dir(path)
			} else if strings.HasSuffix(path, ".md") {
				s.File(path)
			}
			return nil
		})
	}
}

// mirror keeps a copy of the watched files, reading only those that it is told of.
type mirror struct {
	t     *testing.T
	root  string
	next  func() (Update, bool)
	files clitest.Files
}

func start(t *testing.T, root string, scan Scan, opts Options) *mirror {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	next, stop := iter.Pull(Updates(ctx, scan, opts))
	t.Cleanup(func() { cancel(); stop() })
	m := &mirror{t, root, next, clitest.Files{}}
	m.step()
	return m
}

func (m *mirror) step() Update {
	m.t.Helper()
	update, ok := m.next()
	if !ok {
		m.t.Fatalf("no update came; the mirror holds %v", m.files)
	}
	for _, c := range update.Changes {
		name, _ := filepath.Rel(m.root, c.Path)
		if _, known := m.files[name]; known == (c.Kind == Created) {
			m.t.Errorf("%s is %s, yet known is %v", name, c.Kind, known)
		}
		data, _ := os.ReadFile(c.Path)
		if m.files[name] = string(data); c.Kind == Deleted {
			delete(m.files, name)
		}
	}
	return update
}

func (m *mirror) reach(want clitest.Files) {
	m.t.Helper()
	for !maps.Equal(m.files, want) {
		m.step()
	}
}

func TestRandomEditsAreAllReported(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, nil) + "/a/ws"
	m := start(t, root, markdown(root), Options{Debounce: time.Millisecond})
	random := rand.New(rand.NewPCG(1, 2))
	dir := func() string { return root + []string{"", "/x", "/y", "/x/x", "/y/x/y"}[random.IntN(5)] }
	file := func() string { return fmt.Sprintf("%s/%d.md", dir(), random.IntN(3)) }
	for round := range 150 {
		for edit := range 4 { // many of these fail, as paths come and go
			switch path := file(); random.IntN(10) {
			case 0:
				_ = os.RemoveAll(filepath.Dir(dir()))
			case 1:
				_ = os.Rename(dir(), dir())
			case 2:
				_ = os.Rename(path, file())
			case 3:
				_ = os.Remove(path)
			default:
				clitest.Write(t, "/", clitest.Files{path: fmt.Sprint(round, edit)})
			}
		}
		clitest.Write(t, root, clitest.Files{"round.md": fmt.Sprint(round)})
		m.reach(clitest.Read(t, root))
	}
}

func TestRootIsFollowedWhenItsPathLeadsElsewhere(t *testing.T) {
	t.Parallel()
	for _, poll := range []bool{false, true} {
		top := clitest.Tree(t, clitest.Files{"v1/in/ws/a.md": "1", "v2/in/ws/b.md": "2", "current": "-> v1", "next": "-> v2"})
		root := top + "/current/in/ws"
		m := start(t, root, markdown(root), Options{Poll: poll})
		m.reach(clitest.Files{"a.md": "1"})
		clitest.Must(t, os.Rename(top+"/next", top+"/current"))
		m.reach(clitest.Files{"b.md": "2"})
	}
}

func TestLinkStandsForItsTarget(t *testing.T) {
	t.Parallel()
	top := clitest.Tree(t, clitest.Files{"elsewhere/text": "1", "ws/a.md": "-> ../elsewhere/text"})
	m := start(t, top+"/ws", markdown(top+"/ws"), Options{})
	clitest.Write(t, top, clitest.Files{"elsewhere/text": "2"})
	m.reach(clitest.Files{"a.md": "2"})
}

func TestConstantWritingIsReported(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, nil)
	m := start(t, root, markdown(root), Options{Debounce: 200 * time.Millisecond})
	reported, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-reported:
				return
			case <-time.After(time.Millisecond):
				_ = os.WriteFile(root+"/a.md", nil, 0o644) // a failure shows as no update
			}
		}
	}()
	m.reach(clitest.Files{"a.md": ""})
	close(reported)
	<-stopped
}

func TestQueueOverflow(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"sub/": "", "noise": ""})
	m := start(t, root, markdown(root), Options{})
	for range 5_000 { // nothing reads the kernel's 16,384 events until the next step
		clitest.Must(t, errors.Join(os.Rename(root+"/noise", root+"/more"), os.Rename(root+"/more", root+"/noise")))
	}
	clitest.Write(t, root, clitest.Files{"sub/a.md": "1"})
	m.reach(clitest.Files{"sub/a.md": "1"})
}

func TestFailingScanDeletesNothing(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"hidden/a.md": "1", "hidden/b.md": "1", "seen/": ""})
	var failing atomic.Bool
	m := start(t, root, func(s *Set) error {
		if failing.Load() {
			return errors.Join(markdown(root+"/seen")(s), fs.ErrPermission)
		}
		return markdown(root)(s)
	}, Options{})
	failing.Store(true)
	clitest.Must(t, os.Remove(root+"/hidden/b.md"))
	if update := m.step(); update.Err == nil || len(update.Changes) > 0 {
		t.Fatalf("got %+v", update)
	}
	clitest.Write(t, root, clitest.Files{"seen/c.md": "1"})
	m.reach(clitest.Files{"hidden/a.md": "1", "hidden/b.md": "1", "seen/c.md": "1"})
	failing.Store(false)
	m.reach(clitest.Files{"hidden/a.md": "1", "seen/c.md": "1"})
}

func TestWatcherAtRestReturnsItsMemory(t *testing.T) {
	forced := func() uint32 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return stats.NumForcedGC
	}
	if runtime.GOOS != "linux" {
		t.Skip("a watcher that polls is never at rest")
	}
	before := forced()
	ctx, cancel := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() { _ = slices.Collect(Updates(ctx, markdown(t.TempDir()), Options{})) })
	clitest.Eventually(t, "a collection is forced", func() bool { return forced() > before })
}
