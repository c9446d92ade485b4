package clitest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// nobody is the user that tests become when they are run as root.
const nobody = 65534

// Must ends the test if err is not nil.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Files maps paths to their text. A text "-> TARGET" is a symbolic link, and a path that ends in "/" is a folder.
type Files map[string]string

// Tree makes a scratch folder that holds files, and returns its real path.
func Tree(tb testing.TB, files Files) string {
	tb.Helper()
	root, err := filepath.EvalSymlinks(tb.TempDir())
	Must(tb, err)
	Write(tb, root, files)
	return root
}

// Write adds files below root.
func Write(tb testing.TB, root string, files Files) {
	tb.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		Must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			Must(tb, os.Symlink(target, path))
		} else if strings.HasSuffix(name, "/") {
			Must(tb, os.MkdirAll(path, 0o755))
		} else {
			Must(tb, os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

// Read returns the files and links below root, as Write takes them.
func Read(tb testing.TB, root string) Files {
	tb.Helper()
	files := Files{}
	for name, e := range survey(tb, root) {
		if e.Symlink != "" {
			files[name] = "-> " + e.Symlink
		} else if !e.Dir {
			files[name] = *e.Text
		}
	}
	return files
}

// Unprivileged makes permissions bind cmd. Under root it gives the folder that Tree made to another user,
// and runs cmd as that user.
func Unprivileged(tb testing.TB, cmd *exec.Cmd, root string) *exec.Cmd {
	tb.Helper()
	if os.Geteuid() != 0 {
		return cmd
	}
	Must(tb, os.Chmod(filepath.Dir(root), 0o755))
	Must(tb, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, nobody, nobody)
	}))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}
