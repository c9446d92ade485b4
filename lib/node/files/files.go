// Package files serves a node's file.* and dir.* commands, inside the folders that it was given.
//
// The Gateway sends each command twice. A preflight changes nothing and returns the real path and
// a binding, which says what file is there. If that path passes the Gateway's policy, the real call brings
// both back, and is refused unless they still hold.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"path/filepath"
	"strconv"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/safefs"
)

// A reply travels in one frame, as base64, so these bound what fetches and writes may carry.
const (
	defaultInline = 8 << 20
	maxInline     = 16 << 20
)

// Service holds the limits of the commands. Each takes its params and returns its payload or a *Refusal.
type Service struct {
	Readable *safefs.Jail
	Writable *safefs.Jail
	ReadOnly bool
}

// Target is the params that every command has.
type Target struct {
	Path                  string   `json:"path"`
	FollowSymlinks        bool     `json:"followSymlinks"`
	PreflightOnly         bool     `json:"preflightOnly"`
	ExpectedCanonicalPath string   `json:"expectedCanonicalPath"`
	ExpectedBinding       *Binding `json:"expectedBinding"`
}

// Found is the part of the payload that every command has.
type Found struct {
	OK      bool    `json:"ok"`
	Path    string  `json:"path"`
	Binding Binding `json:"binding"`
}

// Binding identifies what a path led to. Kind "existing" names a file or folder. Kind "write" names
// the nearest existing folder above the target, and the target if it exists. The numbers are decimal.
type Binding struct {
	Kind         string `json:"kind"`
	Device       string `json:"device,omitzero"`
	Inode        string `json:"inode,omitzero"`
	AnchorPath   string `json:"anchorPath,omitzero"`
	AnchorDevice string `json:"anchorDevice,omitzero"`
	AnchorInode  string `json:"anchorInode,omitzero"`
	TargetDevice string `json:"targetDevice,omitzero"`
	TargetInode  string `json:"targetInode,omitzero"`
}

func identity(info safefs.Info) (device, inode string) {
	return strconv.FormatUint(info.Dev, 10), strconv.FormatUint(info.Ino, 10)
}

func found(path string, info safefs.Info) Found {
	device, inode := identity(info)
	return Found{true, path, Binding{Kind: "existing", Device: device, Inode: inode}}
}

// Refusal is a file error. On the wire it is the payload of a successful invoke.
type Refusal struct {
	OK            bool   `json:"ok"`
	Code          string `json:"code"`
	Message       string `json:"message"`
	CanonicalPath string `json:"canonicalPath,omitzero"`
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Message }

func refuse(code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *Refusal) at(canonicalPath string) *Refusal {
	r.CanonicalPath = canonicalPath
	return r
}

func changed(path string) *Refusal {
	return refuse("CANONICAL_PATH_CHANGED", "%s is no longer what the Gateway authorized", path).at(path)
}

// classify turns an error of the file system into a Refusal, with the code other if none fits better.
func classify(err error, other string) error {
	if _, ok := errors.AsType[*Refusal](err); ok || err == nil {
		return err
	}
	switch {
	case errors.Is(err, safefs.ErrOutside), errors.Is(err, fs.ErrPermission):
		other = "PERMISSION_DENIED"
	case errors.Is(err, safefs.ErrSymlink):
		other = "SYMLINK_REDIRECT"
	case errors.Is(err, safefs.ErrTooLarge):
		other = "FILE_TOO_LARGE"
	case safefs.Missing(err):
		other = "NOT_FOUND"
	}
	return refuse(other, "%v", err)
}

func readError(err error) error  { return classify(err, "READ_ERROR") }
func writeError(err error) error { return classify(err, "WRITE_ERROR") }

// locate returns the real path of t, which need not exist. Of a path that leads out of jail,
// the refusal tells nothing else.
func locate(jail *safefs.Jail, t Target) (string, error) {
	if !filepath.IsAbs(t.Path) || strings.ContainsRune(t.Path, 0) {
		return "", refuse("INVALID_PATH", "path %q must be absolute and hold no NUL", t.Path)
	}
	given := filepath.Clean(t.Path)
	path, err := safefs.Resolve(given)
	switch {
	case err != nil && jail.Holds(given):
		return "", readError(err)
	case err != nil || !jail.Holds(path):
		log.Printf("refused %s: it leads outside the permitted folders", cli.Printable(given))
		return "", refuse("PERMISSION_DENIED", "%s leads outside the folders that this node permits", given)
	case path != given && !t.FollowSymlinks:
		return "", refuse("SYMLINK_REDIRECT", "%s passes through a symbolic link, and followSymlinks is off", given).at(path)
	case t.ExpectedCanonicalPath != "" && t.ExpectedCanonicalPath != path:
		return "", changed(path)
	}
	return path, nil
}

// pinned fails unless f lies at path, so that no link made since locate can redirect the command.
func pinned(f *safefs.File, path string) error {
	now, err := f.RealPath()
	if err == nil && now != path {
		return changed(now)
	}
	return err
}

// bind describes the open f, after checking that it is the file that was located and authorized.
func bind(t Target, f *safefs.File) (Found, error) {
	result := found(f.Name(), f.Info)
	if t.ExpectedBinding != nil && *t.ExpectedBinding != result.Binding {
		return Found{}, changed(f.Name())
	}
	return result, readError(pinned(f, f.Name()))
}

// clamp reads a limit that the Gateway sent as a JavaScript number, or left out.
func clamp(asked float64, fallback, most int) int {
	if asked < 1 {
		return fallback
	}
	return int(min(asked, float64(most)))
}
