package safefs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"ockit/lib/clitest"
)

func folder(t *testing.T, files clitest.Files) *Dir {
	t.Helper()
	dir, err := (*Jail)(nil).OpenDir(clitest.Tree(t, files), Follow)
	clitest.Must(t, err)
	t.Cleanup(func() { dir.Close() })
	return dir
}

func expectFiles(t *testing.T, dir *Dir, want clitest.Files) {
	t.Helper()
	if got := clitest.Read(t, dir.Name()); !maps.Equal(got, want) {
		t.Errorf("got %.40q, want %.40q", got, want)
	}
}

func TestWriteKeepsModeAndOwnerAndTidies(t *testing.T) {
	dir := folder(t, clitest.Files{"old": "old", stageName: "left by a killed writer"})
	clitest.Must(t, os.Chmod(dir.Path("old"), 0o664))
	if os.Geteuid() == 0 {
		clitest.Must(t, os.Chown(dir.Path("old"), 1234, 5678))
	}
	before, _ := dir.Lstat("old")
	for _, name := range []string{"old", "new"} {
		clitest.Must(t, dir.WriteFile(name, strings.NewReader("text"), WriteOptions{}))
	}
	expectFiles(t, dir, clitest.Files{"old": "text", "new": "text"})
	if after, _ := dir.Lstat("old"); after.Mode != before.Mode || after.UID != before.UID || after.GID != before.GID {
		t.Errorf("was %+v, is %+v", before, after)
	}
	if info, _ := dir.Lstat("new"); info.Mode&0o777 != 0o600 {
		t.Errorf("a new file has mode %o", info.Mode)
	}
}

func TestFailedWriteChangesNothing(t *testing.T) {
	files := clitest.Files{"a": "old", "link": "-> a", "d/b": ""}
	dir, stop := folder(t, files), errors.New("stop")
	text := func() io.Reader { return strings.NewReader("new") }
	for _, outcome := range [][2]error{
		{dir.WriteFile("a", io.MultiReader(text(), iotest.ErrReader(stop)), WriteOptions{}), stop},
		{dir.WriteFile("a", text(), WriteOptions{Check: func() error { return stop }}), stop},
		{dir.WriteFile("a", text(), WriteOptions{Exclusive: true}), fs.ErrExist},
		{dir.WriteFile("link", text(), WriteOptions{}), ErrSymlink},
		{dir.WriteFile("d", text(), WriteOptions{}), ErrNotFile},
		{dir.AppendLines("link", []byte("new"), WriteOptions{}), ErrSymlink},
		{dir.Overwrite("a", []byte("new"), func() error { return stop }), stop},
	} {
		if !errors.Is(outcome[0], outcome[1]) {
			t.Errorf("got %v, want %v", outcome[0], outcome[1])
		}
	}
	expectFiles(t, dir, files)
}

// This is the way of macOS, NFS and FAT.
func TestWriteWithoutUnnamedFiles(t *testing.T) {
	dir := folder(t, clitest.Files{"a": "old"})
	s, err := dir.newSpool(WriteOptions{})
	clitest.Must(t, err)
	defer s.file.Close()
	clitest.Must(t, s.fill(strings.NewReader("new")))
	clitest.Must(t, s.publish("a"))
	expectFiles(t, dir, clitest.Files{"a": "new"})
}

func TestAppendLines(t *testing.T) {
	long := strings.Repeat("x", 3*pageSize)
	dir := folder(t, clitest.Files{"open": "a", "closed": "a\n", "empty": "", "long": "a"})
	for name, text := range map[string]string{"open": "b\n", "closed": "b\n", "empty": "b\n", "long": long, "new": "b\n"} {
		clitest.Must(t, dir.AppendLines(name, []byte(text), WriteOptions{}))
	}
	expectFiles(t, dir, clitest.Files{"open": "a\nb\n", "closed": "a\nb\n", "empty": "b\n", "long": "a\n" + long, "new": "b\n"})
}

func TestAppendByCopyKeepsWhatAShellAddsMeanwhile(t *testing.T) {
	dir := folder(t, clitest.Files{"a": "old\n"})
	old, err := dir.Open("a")
	clitest.Must(t, err)
	defer old.Close()
	clitest.Write(t, dir.Name(), clitest.Files{"a": "old\nshell\n"})
	clitest.Must(t, dir.appendByCopy("a", old, []byte("ours\n"), WriteOptions{}))
	expectFiles(t, dir, clitest.Files{"a": "old\nours\nshell\n"})
}
