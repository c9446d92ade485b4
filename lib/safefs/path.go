package safefs

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is how many links Resolve follows, as Linux does.
const maxLinks = 40

// Within reports whether path is root or lies below it. Both are clean and absolute; no link is resolved.
func Within(root, path string) bool {
	rest, ok := strings.CutPrefix(path, root)
	return ok && (rest == "" || rest[0] == '/' || root == "/")
}

// Abs makes path absolute and clean as Node's path.resolve does: "~" and "~/x" aside, which mean
// the home folder, it is taken from base.
func Abs(base, path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	return Join(base, path)
}

// Join returns path, cleaned, if it is absolute, and otherwise its place below base.
func Join(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// Resolve returns the real path that a file created at path would have. Unlike RealPath it follows
// dangling links and accepts a missing tail.
func Resolve(path string) (string, error) {
	links := maxLinks
	return resolve(path, &links)
}

func resolve(path string, links *int) (string, error) {
	resolved, err := RealPath(path)
	dir, name := Split(path)
	if !Missing(err) || dir == path {
		return resolved, err
	}
	if dir, err = resolve(dir, links); err != nil {
		return "", err
	}
	path = filepath.Join(dir, name)
	target, err := os.Readlink(path)
	if err != nil {
		return path, nil //nolint:nilerr // not a link, so this is where the path ends
	}
	if *links--; *links < 0 {
		return "", pathError("resolve", path, unix.ELOOP)
	}
	if !filepath.IsAbs(target) {
		target = dir + "/" + target
	}
	return resolve(target, links)
}

// Split parts path into its folder and last name. Unlike filepath.Dir it leaves ".." for the kernel,
// since cleaning "link/.." would name another folder.
func Split(path string) (dir, name string) {
	trimmed := strings.TrimRight(path, "/")
	if trimmed == "" && path != "" {
		return "/", "."
	}
	if dir, name = filepath.Split(trimmed); dir == "" {
		return ".", name
	}
	if trimmed = strings.TrimRight(dir, "/"); trimmed == "" {
		return "/", name
	}
	return trimmed, name
}
