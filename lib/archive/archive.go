// Package archive unpacks zip files and tar files, plain or compressed with gzip, zstd or bzip2, that
// nobody vouches for. An archive is read to its end and judged before the first byte of it is written.
package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Limits on an archive. They are OpenClaw's, so what it unpacks we do too.
const (
	MaxEntries   = 50_000
	MaxFileBytes = 256 << 20
	MaxBytes     = 512 << 20 // of all files together
	MaxPathBytes = 1024
)

// ErrRefused is wrapped by the error for an archive that is unsafe or over a limit.
var ErrRefused = errors.New("archive refused")

func refuse(name, format string, args ...any) error {
	return fmt.Errorf("%w: %q %s", ErrRefused, name, fmt.Sprintf(format, args...))
}

// Entry is a file, folder or symbolic link in an archive.
type Entry struct {
	Name string      // clean and relative; "." is the top folder
	Mode fs.FileMode // the type and permissions
	Size int64

	target string // of a symbolic link
	copyOf string // for a hard link, the earlier file whose content it has
}

// Archive is an archive that has passed Scan.
type Archive struct {
	Entries []Entry
	src     *io.SectionReader
}

// Named reports whether name ends as that of a compressed archive does.
func Named(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{".zip", ".tar.gz", ".tgz", ".tar.zst", ".tzst", ".tar.bz2", ".tbz2"},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// Scan reads the whole of src, whose format it tells from the content. It refuses a damaged archive,
// a name that leaves the top folder, a device or other special file, and anything past the limits.
func Scan(ctx context.Context, src *io.SectionReader) (*Archive, error) {
	return ScanFunc(ctx, src, func(Entry, io.Reader) error { return nil })
}

// ScanFunc is Scan for a caller that keeps files in memory: visit may read each entry that is admitted.
// A later entry can still get the archive refused.
func ScanFunc(ctx context.Context, src *io.SectionReader, visit func(Entry, io.Reader) error) (*Archive, error) {
	a := &Archive{src: src}
	sizes := map[string]int64{} // of the regular files so far
	var total int64
	err := walk(ctx, src, func(e Entry, content io.Reader) (err error) {
		if e.Name, err = cleanName(e.Name); err != nil {
			return err
		}
		if e.copyOf != "" {
			var ok bool
			e.copyOf = path.Clean(e.copyOf)
			if e.Size, ok = sizes[e.copyOf]; !ok {
				return refuse(e.Name, "is a hard link to %q, which is no earlier file of the archive", e.copyOf)
			}
		}
		if err := admit(e, len(a.Entries), total); err != nil {
			return err
		}
		if e.Mode.IsRegular() {
			sizes[e.Name] = e.Size
		}
		total += e.Size
		a.Entries = append(a.Entries, e)
		if err := visit(e, content); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, content); err != nil { // checks the size and any checksum
			return fmt.Errorf("damaged archive: %q: %w", e.Name, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return a, nil
}

// admit judges e, given the number and size of the entries before it.
func admit(e Entry, count int, total int64) error {
	switch {
	case e.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return refuse(e.Name, "is a device or other special file")
	case count >= MaxEntries:
		return refuse(e.Name, "is past the limit of %d entries", MaxEntries)
	case e.Size < 0 || e.Size > MaxFileBytes:
		return refuse(e.Name, "is over the limit of %d MiB a file", MaxFileBytes>>20)
	case total+e.Size > MaxBytes:
		return refuse(e.Name, "takes the content past the limit of %d MiB", MaxBytes>>20)
	}
	return nil
}

func cleanName(name string) (string, error) {
	switch {
	case len(name) > MaxPathBytes:
		return "", refuse(name[:64]+"...", "is over the limit of %d bytes a path", MaxPathBytes)
	case strings.ContainsRune(name, 0):
		return "", refuse(name, "holds a NUL")
	case path.IsAbs(name) || len(name) > 2 && name[1:3] == ":/":
		return "", refuse(name, "is an absolute path")
	case slices.Contains(strings.Split(name, "/"), ".."):
		return "", refuse(name, "has \"..\" in its path, which may lead outside the folder")
	}
	return path.Clean(name), nil
}

// LinkStays reports whether a symbolic link at the clean relative path name is sure to stay in its tree,
// provided that every other link of the tree does. ".." may only open the target: after another name,
// which could be a link, there is no telling where it leads.
func LinkStays(name, target string) bool {
	if target == "" || path.IsAbs(target) {
		return false
	}
	room := strings.Count(name, "/")
	for part := range strings.SplitSeq(target, "/") {
		switch part {
		case "", ".":
		case "..":
			if room--; room < 0 {
				return false
			}
		default:
			room = 0
		}
	}
	return true
}
