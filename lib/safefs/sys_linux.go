package safefs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// RealPath returns the absolute path of an existing file with every link resolved.
func RealPath(path string) (string, error) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_PATH, 0)
	if err != nil {
		return "", pathError("resolve", path, err)
	}
	defer unix.Close(fd)
	return pathOf(fd, path)
}

// RealPath returns where the open file is. The kernel answers, so no swap of a link can falsify it.
func (f *File) RealPath() (string, error) { return pathOf(f.fd, f.Name()) }

func pathOf(fd int, openedAs string) (string, error) {
	path, err := os.Readlink(procPath(fd))
	if err != nil {
		// Not wrapped: this ENOENT must not pass for a missing file.
		return "", fmt.Errorf("resolve %s: is /proc mounted? %s", openedAs, err.Error())
	}
	if live, cut := strings.CutSuffix(path, " (deleted)"); cut && filepath.Base(live) == filepath.Base(openedAs) {
		return live, nil // replaced since it was opened
	}
	return path, nil
}

func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// openUnnamed makes a file in d that vanishes unless linkUnnamed names it.
func (d *Dir) openUnnamed(perm fs.FileMode) (int, error) {
	return openAt(d.fd, ".", unix.O_TMPFILE|unix.O_RDWR, perm)
}

func (d *Dir) linkUnnamed(f *os.File, name string) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(int(f.Fd())), d.fd, name, unix.AT_SYMLINK_FOLLOW)
}
