package files

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"syscall"

	"ockit/lib/jscompat/collate"
	"ockit/lib/safefs"
	"ockit/lib/wire"
)

const (
	defaultPage = 200
	// maxEntries bounds a page of dir.list and the tree of dir.fetch, as the Gateway does.
	maxEntries = 5000
)

// ListParams is the params of dir.list.
type ListParams struct {
	Target
	MaxEntries float64 `json:"maxEntries"`
	PageToken  string  `json:"pageToken"` // a decimal offset
}

// ListResult is the payload of dir.list.
type ListResult struct {
	Found
	Entries       []Entry `json:"entries"`
	Truncated     bool    `json:"truncated"`
	NextPageToken string  `json:"nextPageToken,omitzero"`
}

// Entry is one name in a folder. A link is described itself, not followed.
type Entry struct {
	Name     string  `json:"name"`
	Path     string  `json:"path"`
	Size     int64   `json:"size"`
	MimeType string  `json:"mimeType"`
	IsDir    bool    `json:"isDir"`
	Mtime    float64 `json:"mtime"`
}

// List is dir.list.
func (s Service) List(_ context.Context, p ListParams, _ *wire.Stream) (*ListResult, error) {
	offset, err := strconv.Atoi(cmp.Or(p.PageToken, "0"))
	if err != nil || offset < 0 {
		return nil, refuse("INVALID_PARAMS", "pageToken %q is not one that dir.list gave", p.PageToken)
	}
	dir, bound, err := s.openDir(p.Target)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	result := &ListResult{Found: bound}
	if p.PreflightOnly {
		return result, nil
	}
	names, err := sortedNames(dir)
	if err != nil {
		return nil, readError(err)
	}
	names = names[min(offset, len(names)):]
	if size := clamp(p.MaxEntries, defaultPage, maxEntries); len(names) > size {
		names, result.Truncated, result.NextPageToken = names[:size], true, strconv.Itoa(offset+size)
	}
	result.Entries, err = describe(dir, names)
	return result, readError(err)
}

func (s Service) openDir(t Target) (*safefs.Dir, Found, error) {
	path, err := locate(s.Readable, t)
	if err != nil {
		return nil, Found{}, err
	}
	dir, err := s.Readable.OpenDir(path, safefs.NoFollow)
	if errors.Is(err, syscall.ENOTDIR) {
		if _, err = safefs.Lstat(path); err == nil { // the file is not further up
			err = refuse("IS_FILE", "%s is not a folder", path).at(path)
		}
	}
	if err != nil {
		return nil, Found{}, readError(err)
	}
	bound, err := bind(t, dir.File)
	if err != nil {
		dir.Close()
	}
	return dir, bound, err
}

func sortedNames(dir *safefs.Dir) ([]string, error) {
	names, err := dir.Readdirnames(0)
	slices.Sort(names) // names that collate equal must keep their order from page to page
	collate.SortBy(names, func(name string) string { return name })
	return names, err
}

func describe(dir *safefs.Dir, names []string) ([]Entry, error) {
	entries := make([]Entry, 0, len(names))
	for _, name := range names {
		info, err := dir.Lstat(name)
		if safefs.Missing(err) {
			continue // deleted since the listing
		} else if err != nil {
			return nil, err
		}
		entry := Entry{name, dir.Path(name), info.Size, cmp.Or(mimeOfName(name), unknownType), info.IsDir(), info.MtimeMs()}
		if entry.IsDir {
			entry.Size, entry.MimeType = 0, "inode/directory"
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
