package main

import (
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
)

// These tests cover where the wire form does better than OpenClaw's worker, so no recorded case can.

const outside = "FsSafeError outside-workspace"

// exchange is a request and how its reply starts.
type exchange struct{ request, want string }

func converse(t *testing.T, child *clitest.Child, exchanges []exchange) {
	t.Helper()
	for _, e := range exchanges {
		if got := ask(t, child, e.request); !strings.HasPrefix(got.String(), e.want) || e.want == "" && got.Error != nil {
			t.Errorf("%s\ngot  %v %v\nwant %s", e.request, got, got.Error, e.want)
		}
	}
}

func expectFiles(t *testing.T, root string, want clitest.Files) {
	t.Helper()
	if got := clitest.Read(t, root); !maps.Equal(got, want) {
		t.Errorf("got %.60q, want %.60q", got, want)
	}
}

func TestMaintenanceStaysInTheWorkspace(t *testing.T) {
	t.Parallel()
	files := clitest.Files{"ws/a.md": "in", "out/a.md": "out", "ws/link": "-> ../out", "ws/file.md": "-> ../out/a.md"}
	root := clitest.Tree(t, files)
	exchanges := []exchange{
		{maintain("readFile", "ws/file.md"), outside},
		{maintain("resolveWritePath", "ws/file.md"), outside},
		{maintain("rename", "ws", "moved"), outside},
	}
	for _, dir := range []string{"out", "ws/../out", "ws/link"} {
		path, deep := dir+"/a.md", dir+"/new/a.md"
		for _, request := range []string{
			maintain("readFile", path), maintain("stat", path, false), maintain("listDirectory", dir),
			maintain("mkdir", deep), maintain("rename", path, "ws/b.md"), maintain("rename", "ws/a.md", path),
			maintain("resolveWritePath", path), maintain("readDreams", path), maintain("writeDreams", deep, "x"),
			maintain("replaceReport", deep, "x"), maintain("appendCorpus", deep, "x"),
			maintain("commitContent", commit{FilePath: path, ExpectedContent: new("out")}),
		} {
			exchanges = append(exchanges, exchange{request, outside})
		}
		exchanges = append(exchanges, exchange{maintain("commitContent", commit{FilePath: path, Content: new("x")}), "FsSafeError"})
	}
	converse(t, clitest.Start(t, command(root, "--files", "ws", "--stream")), exchanges)
	expectFiles(t, root, files)
	if _, err := os.Stat(root + "/out/new"); err == nil {
		t.Error("a folder was made outside")
	}
}

func TestConfine(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"ws/MEMORY.md": "in", "shared/a.md": "ok", "out/n/a.md": "out", "ws/link": "-> ../out"})
	child := clitest.Start(t, command(root, "--confine", "ws", "--confine", "shared", "--files", "ws", "--stream"))
	converse(t, child, []exchange{
		{`{"operation":"list","extraPaths":["../out","link/n","link/n/a.md","../shared"]}`,
			`{"files":["` + root + `/ws/MEMORY.md","` + root + `/shared/a.md"],"skipped":[]}`},
		{onFile("readForIndexing", "shared/a.md"), `{"content":"ok"`},
		{onFile("readForIndexing", "ws/link/n/a.md"), outside},
		{onFile("inspect", "out/n/a.md"), outside},
		{`{"operation":"read","params":{"relPath":"link/n/a.md","extraPaths":["link/n"]}}`, outside},
		{`{"operation":"multimodal","entry":{"kind":"multimodal","contentText":"x","mimeType":"x","size":3,"absPath":"out/n/a.md"}}`, outside},
		{maintain("readFile", "shared/a.md"), outside},
	})
	clitest.Eventually(t, "the skipped paths are named", func() bool { return strings.Count(child.Stderr(), "skipping an extra path") == 3 })
}

func TestOddFiles(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{
		"ws/.MEMORY.md": "x", "ws/.memory/a.md": "x", "ws/AGENTS.md": "x", "ws/memory/up": "-> ..",
		"ws/notes/a.md": "x", "ws/memory/notes": "-> ../notes", `ws/memory/b\c.md`: "x",
	})
	_ = os.WriteFile(root+"/ws/memory/caf\xe9.md", nil, 0o644) // macOS refuses the name
	clitest.Must(t, syscall.Mkfifo(root+"/ws/memory/fifo.md", 0o644))
	const notAllowed = "Error MEMORY_PATH_NOT_ALLOWED"
	converse(t, clitest.Start(t, command(root, "--files", "ws", "--stream")), []exchange{
		{read(".MEMORY.md"), notAllowed},
		{read(".memory/a.md"), notAllowed},
		{read("memory/up/AGENTS.md"), notAllowed},
		{read("memory/notes/a.md"), `{"status":"ok"`},
		{read(`memory/b\c.md/d.md`), `{"status":"not_found"`},
		{`{"operation":"list"}`, `{"files":["` + root + `/ws/memory/b\\c.md"],`},
		{onFile("inspect", `ws/memory/b\c.md`), `{"path":"memory/b\\c.md"`},
		{read(`memory/b\c.md`), `{"status":"ok","text":"x","path":"memory/b\\c.md"`},
		{read("memory/fifo.md"), "Error"},
		{onFile("inspect", "ws/memory/fifo.md"), "null"},
		{onFile("readForIndexing", "ws/memory/fifo.md"), "FsSafeError not-file"},
		{maintain("readFile", "ws/memory/fifo.md"), "Error"},
		{maintain("listDirectory", "ws/memory/fifo.md"), "Error ENOTDIR"},
		{maintain("appendCorpus", "ws/memory/fifo.md", "x"), "Error"},
		{onFile("inspect", "x") + "trailing", "SyntaxError"},
		{`{"operation":"inspect","filePath":"a\u0000"}`, "TypeError ERR_INVALID_ARG_VALUE"},
		{`{"operation":"list","extraPaths":[7]}`, "TypeError"},
	})
}

func TestWritesDamageNothing(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"real/MEMORY.md": "edited", "real/corpus.txt": "a\nb", "real/d/": "", "real/link": "-> d", "ws": "-> real"})
	clitest.Must(t, os.Chmod(root+"/real", 0o755))
	converse(t, clitest.Start(t, command(root, "--files", "ws", "--stream")), []exchange{
		{maintain("commitContent", commit{FilePath: "ws/MEMORY.md", Content: new("x"), ExpectedContent: new("stale")}), "MemoryWriteConflictError"},
		{maintain("commitContent", commit{FilePath: "ws/MEMORY.md"}), "MemoryWriteConflictError"},
		{maintain("appendCorpus", "ws/corpus.txt", "c\n"), "2"},
		{maintain("appendCorpus", "ws/link/new/corpus.txt", "c\n"), "Error"},
		{maintain("writeDreams", "ws/DREAMS.md", "dream"), ""},
	})
	expectFiles(t, root+"/real", clitest.Files{"MEMORY.md": "edited", "corpus.txt": "a\nb\nc\n", "DREAMS.md": "dream", "link": "-> d"})
	if info, _ := os.Stat(root + "/real"); info.Mode().Perm() != 0o755 {
		t.Errorf("the workspace now has mode %v", info.Mode())
	}
	if _, err := os.Stat(root + "/real/d/new"); err == nil {
		t.Error("a refused append made a folder")
	}
}

func TestClosedFolders(t *testing.T) {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"ws/memory/closed/": "", "ws/memory/secret.md": "x", "ws/fixed/a.md": "old text"})
	cmd, check := clitest.Unprivileged(t, command(root, "--files", "ws", "--stream"), root), clitest.Unprivileged(t, command(root, "check", "ws"), root)
	for path, mode := range map[string]os.FileMode{"memory/closed": 0, "memory/secret.md": 0, "fixed": 0o555} {
		clitest.Must(t, os.Chmod(root+"/ws/"+path, mode))
		defer os.Chmod(root+"/ws/"+path, 0o755) //nolint:errcheck // so that the folder can be removed
	}
	change := commit{FilePath: "ws/fixed/a.md", Content: new("new"), ExpectedContent: new("old text")}
	inPlace := change
	inPlace.InPlace = true
	converse(t, clitest.Start(t, cmd), []exchange{
		{`{"operation":"list"}`, "MemorySourceScanError EACCES"},
		{maintain("commitContent", change), "Error EACCES"},
		{maintain("commitContent", inPlace), ""},
		{maintain("commitContent", inPlace), "MemoryWriteConflictError"},
	})
	expectFiles(t, root+"/ws/fixed", clitest.Files{"a.md": "new"})
	out, _ := check.Output()
	for _, want := range []string{"memory/closed: unreadable", "memory/secret.md: unreadable"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("check did not say %q:\n%s", want, out)
		}
	}
}
