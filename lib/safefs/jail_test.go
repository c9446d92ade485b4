package safefs

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"ockit/lib/clitest"
)

func TestJail(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{
		"ws/a": "in", "ws/d/": "", "ws2/a": "out", "secret": "out",
		"ws/inner": "-> a", "ws/outer": "-> ../secret", "ws/up": "-> ..", "ws/dangling": "-> ../none", "ws/loop": "-> loop",
	})
	clitest.Must(t, unix.Mkfifo(root+"/ws/fifo", 0o644))
	jail, err := Confine(root + "/ws")
	clitest.Must(t, err)
	for path, want := range map[string]error{
		"ws/a": nil, "ws/inner": nil, "ws/up/ws/a": nil,
		"ws2/a": ErrOutside, "ws/outer": ErrOutside, "ws/up/secret": ErrOutside, "ws/../secret": ErrOutside,
		"ws/dangling": ErrOutside, "none": ErrOutside, // what exists outside is not told either
		"ws/none": fs.ErrNotExist, "ws/d": ErrNotFile, "ws/fifo": ErrNotFile, "ws/loop": unix.ELOOP,
	} {
		if data, err := jail.ReadFile(root+"/"+path, Follow, 10); !errors.Is(err, want) || err == nil && string(data) != "in" {
			t.Errorf("%s: got %q, %v; want %v", path, data, err, want)
		}
	}
	if _, err := jail.Open(root+"/ws/inner", NoFollow); !errors.Is(err, ErrSymlink) {
		t.Errorf("NoFollow: %v", err)
	}
	if _, err := jail.ReadFile(root+"/ws/a", Follow, 1); !errors.Is(err, ErrTooLarge) {
		t.Errorf("limit: %v", err)
	}
	if _, err := jail.MkdirAll(root+"/ws/up/x/y", Follow, 0o755); !errors.Is(err, ErrOutside) {
		t.Errorf("MkdirAll: %v", err)
	}
	if _, err := os.Stat(root + "/x"); err == nil {
		t.Error("MkdirAll made a folder outside")
	}
	if _, err := Confine(root, ""); err == nil {
		t.Error("an empty name passed for the working folder")
	}
}

func TestJailHoldsWhileALinkIsSwapped(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"ws/real/a": "in", "out/a": "out", "ws/d": "-> real"})
	jail, err := Confine(root + "/ws")
	clitest.Must(t, err)
	swapped := make(chan error)
	go func() {
		var err error
		for i := 0; i < 2000 && err == nil; i++ {
			err = errors.Join(os.Symlink([]string{"../out", "real"}[i%2], root+"/ws/new"), os.Rename(root+"/ws/new", root+"/ws/d"))
		}
		swapped <- err
	}()
	for {
		if data, _ := jail.ReadFile(root+"/ws/d/a", Follow, 10); string(data) == "out" {
			t.Error("read a file outside")
		}
		select {
		case err := <-swapped:
			clitest.Must(t, err)
			return
		default:
		}
	}
}

func TestResolve(t *testing.T) {
	root := clitest.Tree(t, clitest.Files{"a/b/": "", "link": "-> a/b", "dangling": "-> link/../new"})
	for path, want := range map[string]string{"link/x/y": "a/b/x/y", "link/../c": "a/c", "dangling": "a/new"} {
		if got, err := Resolve(root + "/" + path); err != nil || got != root+"/"+want {
			t.Errorf("%s: got %s, %v; want %s", path, got, err, want)
		}
	}
}
