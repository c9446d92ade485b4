package recall

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/store"
	"ockit/lib/workspace"
	"ockit/lib/workspace/notes"
)

func TestMain(m *testing.M) { clitest.Main(m, "oc-memory-worker", "oc-skills-worker") }

// rig is a workspace behind the real worker, whose requests a test can see and disturb.
type rig struct {
	*testing.T
	*workspace.Local
	opts Options

	mu       sync.Mutex
	requests []string
	before   func(request string) error
}

func newRig(t *testing.T, files clitest.Files) *rig {
	t.Parallel()
	ws, err := workspace.Open(clitest.Tree(t, files), nil)
	clitest.Must(t, err)
	t.Cleanup(ws.Close)
	client, err := notes.Local(ws, nil)
	clitest.Must(t, err)
	r := &rig{T: t, Local: ws, opts: Options{Notes: client, StateDir: t.TempDir()}}
	client.Transport = r
	return r
}

func (r *rig) Memory(ctx context.Context, request string) ([]byte, error) {
	r.mu.Lock()
	r.requests = append(r.requests, request)
	before := r.before
	r.mu.Unlock()
	if before != nil {
		if err := before(request); err != nil {
			return nil, err
		}
	}
	return r.Local.Memory(ctx, request)
}

func (r *rig) intercept(before func(request string) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.before = before
}

// sent counts the requests that hold part, and forgets them all.
func (r *rig) sent(part string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() { r.requests = nil }()
	return strings.Count(strings.Join(r.requests, "\n"), part)
}

func (r *rig) save(files clitest.Files) { clitest.Write(r, r.Dir, files) }

func (r *rig) open() *Index {
	x := Open(r.opts)
	r.Cleanup(func() { clitest.Must(r, x.Close()) })
	return x
}

func (r *rig) search(x *Index, query string) Response {
	r.Helper()
	response, err := x.Search(r.Context(), Query{Text: query})
	clitest.Must(r, err)
	return response
}

func paths(response Response) (all []string) {
	for _, result := range response.Results {
		all = append(all, result.Path)
	}
	return all
}

func (r *rig) expect(x *Index, query string, want ...string) Response {
	r.Helper()
	response := r.search(x, query)
	if !slices.Equal(paths(response), want) {
		r.Errorf("%q: got %q, want %q; warning %q", query, paths(response), want, response.Warning)
	}
	return response
}

func (r *rig) eventually(x *Index, query string, want ...string) {
	r.Helper()
	clitest.Eventually(r.T, fmt.Sprintf("%q finds %q", query, want), func() bool {
		response := r.search(x, query)
		return slices.Equal(paths(response), want) && !response.Stale
	})
}

func TestKeywords(t *testing.T) {
	r := newRig(t, clitest.Files{
		"MEMORY.md":        "We moved the backups to Sunday.",
		"memory/zh.md":     "我们决定把数据库备份改到周日，用Go写脚本。",
		"memory/other.md":  "准备一份报告",
		"memory/ja.md":     "東京のサーバーを再起動した",
		"memory/ko.md":     "서버를 다시 시작했다",
		"memory/th.md":     "ฉันชอบกินข้าวผัด",
		"memory/hi.md":     "मुझे किताब पसंद है",
		"memory/fr.md":     "Le cafe\u0301 de l'École, ＡＰＩ ERR_CONN_42",
		"memory/wombat.md": "It digs.",
		"AGENTS.md":        "backup",
	})
	x := r.open()
	for query, want := range map[string]string{
		"When did we move the backup?": "MEMORY.md", `"backup" AND (NEAR* -body:`: "MEMORY.md",
		"备份": "memory/zh.md", "数据库什么时候备份？": "memory/zh.md", "库": "memory/zh.md", "go": "memory/zh.md",
		"サーバー": "memory/ja.md", "서버": "memory/ko.md", "ข้าว": "memory/th.md", "किताब": "memory/hi.md",
		"CAFÉ": "memory/fr.md", "ecole": "memory/fr.md", "api": "memory/fr.md", "ERR_CONN_42": "memory/fr.md",
		"wombats": "memory/wombat.md", "zebra": "", "?!": "", "\x00\xff\u0301": "",
	} {
		r.expect(x, query, strings.Fields(want)...)
	}
}

func TestCommonWordsStillCount(t *testing.T) {
	files := clitest.Files{"memory/x.md": "bob birthday", "memory/y.md": "alice birthday", "memory/z.md": "alice alice"}
	for i := range minCommon + 1 {
		files[fmt.Sprintf("memory/%d.md", i)], files[fmt.Sprintf("memory/%d-too.md", i)] = "alice called", "carol called"
	}
	r := newRig(t, files)
	x := r.open()
	r.expect(x, "Alice's birthday", "memory/y.md", "memory/x.md")
	if got := paths(r.search(x, "alice")); len(got) != DefaultMaxResults || got[0] != "memory/z.md" {
		t.Errorf("got %q", got)
	}
}

func TestNewerNotesComeFirstUnlessOlderFitBetter(t *testing.T) {
	today := "memory/" + time.Now().Format(time.DateOnly) + ".md"
	r := newRig(t, clitest.Files{"memory/2020-01-01.md": "router password", today: "router address", "USER.md": "x", "MEMORY.md": "x", "memory/x.md": "x"})
	x := r.open()
	r.expect(x, "router", today, "memory/2020-01-01.md")
	r.expect(x, "router password", "memory/2020-01-01.md")
}

func TestOnlyChangesAreRead(t *testing.T) {
	r := newRig(t, clitest.Files{"memory/a.md": "apple", "memory/b.md": "berry", "memory/c.md": "cherry"})
	r.expect(r.open(), "apple", "memory/a.md")
	r.sent("")
	info, err := os.Stat(r.Dir + "/memory/a.md")
	clitest.Must(t, err)
	r.save(clitest.Files{"memory/a.md": "grape"}) // of the same size and, next, the same time
	clitest.Must(t, errors.Join(os.Chtimes(r.Dir+"/memory/a.md", info.ModTime(), info.ModTime()), os.Remove(r.Dir+"/memory/b.md")))
	x := r.open()
	r.expect(x, "apple berry")
	r.expect(x, "grape", "memory/a.md")
	if n := r.sent("readForIndexing"); n != 1 {
		t.Errorf("%d notes were read", n)
	}
	clitest.Must(t, x.Rebuild(t.Context()))
	r.expect(x, "cherry", "memory/c.md")
	if n := r.sent("readForIndexing"); n != 2 {
		t.Errorf("a rebuild read %d notes", n)
	}
}

func TestTextThatChangedIsNotPublished(t *testing.T) {
	r := newRig(t, clitest.Files{"MEMORY.md": "first"})
	x := r.open()
	// editAfterReads changes the note between a read and the recheck, so many times.
	editAfterReads := func(times int) {
		last := ""
		r.intercept(func(request string) error {
			if strings.Contains(last, "readForIndexing") && times > 0 {
				times--
				r.save(clitest.Files{"MEMORY.md": fmt.Sprintf("edit%d", times)})
			}
			last = request
			return nil
		})
	}
	editAfterReads(1)
	r.expect(x, "first")
	r.save(clitest.Files{"MEMORY.md": "second"})
	editAfterReads(100)
	if !r.expect(x, "edit0", "MEMORY.md").Stale {
		t.Error("a note that never rests must leave the index stale")
	}
}

func TestWatch(t *testing.T) {
	r := newRig(t, clitest.Files{"memory/a.md": "apple", "memory/b.md": "berry"})
	r.opts.Watch = true
	x := r.open()
	r.expect(x, "apple", "memory/a.md")
	clitest.Eventually(t, "a search asks the worker nothing", func() bool {
		r.search(x, "apple")
		return r.sent("operation") == 0
	})
	r.save(clitest.Files{"memory/a.md": "grape", "memory/new/c.md": "cherry"})
	r.eventually(x, "grape cherry", "memory/a.md", "memory/new/c.md")
	if n := r.sent("b.md"); n > 0 {
		t.Errorf("%d requests for a note that did not change", n)
	}
	clitest.Must(t, os.RemoveAll(r.Dir+"/memory/new"))
	r.eventually(x, "cherry")

	r.save(clitest.Files{"memory/b.md": "melon"})
	x.Changed("./memory/b.md")
	if response := r.search(x, "melon"); len(response.Results) == 0 && !response.Stale {
		t.Error("a search missed what its caller had written")
	}
}

// blind is a transport whose watch fails.
type blind struct{ *rig }

func (blind) Watch(context.Context, workspace.Kind, string, func([]byte) error) error {
	return errors.New("no watch")
}

func TestWithoutTheHost(t *testing.T) {
	r := newRig(t, clitest.Files{"MEMORY.md": "apple"})
	r.opts.Watch, r.opts.Notes.Streams, r.opts.Notes.Transport = true, nil, blind{r}
	x := r.open()
	r.expect(x, "apple", "MEMORY.md")

	release := make(chan struct{})
	r.intercept(func(string) error { <-release; return nil })
	if !r.expect(x, "apple", "MEMORY.md").Stale {
		t.Error("a slow host must give the previous index, as stale")
	}
	gone := errors.New("the node is gone")
	r.intercept(func(string) error { return gone })
	close(release)
	clitest.Eventually(t, "the host's error comes through", func() bool {
		_, err := x.Search(t.Context(), Query{Text: "apple"})
		return errors.Is(err, gone)
	})
	r.intercept(nil)
	r.save(clitest.Files{"MEMORY.md": "grape"})
	r.expect(x, "grape", "MEMORY.md")

	clitest.Must(t, x.Close())
	if _, err := x.Search(t.Context(), Query{Text: "apple"}); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestRivalIndexes(t *testing.T) {
	files := clitest.Files{}
	for i := range 100 {
		files[fmt.Sprintf("memory/%d.md", i)] = fmt.Sprintf("note n%d", i)
	}
	r := newRig(t, files)
	var searches sync.WaitGroup
	for i := range 3 {
		r.opts.Watch = i > 0
		x := r.open()
		for j := range 4 {
			searches.Go(func() {
				path, word := fmt.Sprintf("memory/%d.md", 10*i+j), fmt.Sprintf("edit%d%d", i, j)
				r.save(clitest.Files{path: word})
				r.eventually(x, word, path)
			})
		}
	}
	searches.Wait()
	r.expect(r.open(), "n99 n0", "memory/99.md")
}

func TestNotesThatCannotBeSearched(t *testing.T) {
	r := newRig(t, clitest.Files{"MEMORY.md": "apple\x00pie \xff", "USER.md": "\xff\xfea\x00", "memory/big.md": "apple"})
	clitest.Must(t, os.Truncate(r.Dir+"/memory/big.md", MaxNoteBytes+1))
	x := r.open()
	const want = "USER.md was not searched: it is UTF-16, and must be saved as UTF-8. memory/big.md was not searched: it is over 16 MiB."
	for range 2 {
		if got := r.expect(x, "pie", "MEMORY.md").Warning; got != want {
			t.Errorf("got %q", got)
		}
	}
	r.save(clitest.Files{"USER.md": "a", "memory/big.md": "plum"})
	if got := r.expect(x, "plum", "memory/big.md").Warning; got != "" {
		t.Errorf("got %q", got)
	}
}

func TestDamagedIndexIsBuiltAgain(t *testing.T) {
	r := newRig(t, clitest.Files{"MEMORY.md": "apple"})
	for _, from := range []int{0, 4096, 8 * 4096} { // the header, every table, and only the words
		x := r.open()
		r.expect(x, "apple", "MEMORY.md")
		clitest.Must(t, x.Close())
		data, err := os.ReadFile(x.Path())
		clitest.Must(t, err)
		copy(data[from:], strings.Repeat("?", len(data)))
		clitest.Must(t, os.WriteFile(x.Path(), data, 0o600))
	}
	r.expect(r.open(), "apple", "MEMORY.md")
}

func TestDeletedIndexIsBuiltAgain(t *testing.T) {
	r := newRig(t, clitest.Files{"MEMORY.md": "apple"})
	r.opts.Watch = true
	x := r.open()
	for _, path := range []string{x.Path(), r.opts.StateDir} {
		r.eventually(x, "apple", "MEMORY.md")
		clitest.Must(t, os.RemoveAll(path))
		clitest.Eventually(t, "the index is back", func() bool {
			response, _ := x.Search(t.Context(), Query{Text: "apple"}) // an update under way may fail
			_, err := os.Stat(x.Path())
			return len(response.Results) == 1 && err == nil
		})
	}
}

// TestVersion1Opens holds a file of the first release to what later ones must read.
func TestVersion1Opens(t *testing.T) {
	r := newRig(t, clitest.Files{"MEMORY.md": "apple"})
	dump, err := os.ReadFile("testdata/v1.sql")
	clitest.Must(t, err)
	x := r.open()
	db, err := store.Open(t.Context(), x.Path(), store.Schema{string(dump)})
	clitest.Must(t, err)
	clitest.Must(t, db.Close())
	r.expect(x, "apple", "MEMORY.md")
	if n := r.sent("readForIndexing"); n > 0 {
		t.Error("the stored index was not used")
	}
}
