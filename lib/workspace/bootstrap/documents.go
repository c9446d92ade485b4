package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"ockit/lib/jscompat"
	"ockit/lib/memory/settings"
	"ockit/lib/workspace"
)

// Documents is the documents of one workspace. It is safe for concurrent use.
type Documents struct {
	Access workspace.Access
	Policy Policy
	Budget settings.Budget

	editing sync.Mutex // from the check of a hash to the write
}

// File is a document as agents.files.list, get and set report it.
type File struct {
	Name           string  `json:"name"`
	Path           string  `json:"path"`
	Missing        bool    `json:"missing"`
	ExpectedAbsent *bool   `json:"expectedAbsent,omitzero"`
	Size           *int64  `json:"size,omitzero"`
	UpdatedAtMs    int64   `json:"updatedAtMs,omitzero"`
	Hash           string  `json:"hash,omitzero"`
	Content        *string `json:"content,omitzero"`
}

// List describes the documents that OpenClaw's clients show.
func (d *Documents) List(ctx context.Context) ([]File, error) {
	shown := []string{Agents, Soul, User, Setup, Memory}
	files := make([]File, len(shown))
	group, ctx := errgroup.WithContext(ctx)
	for i, name := range shown {
		group.Go(func() (err error) {
			files[i], err = d.stat(ctx, name)
			return err
		})
	}
	return files, group.Wait()
}

func (d *Documents) stat(ctx context.Context, name string) (File, error) {
	info, err := d.Access.Stat(ctx, name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Regular {
		return d.missing(name), nil
	}
	return File{Name: name, Path: d.path(name), Size: &info.Size, UpdatedAtMs: int64(info.MtimeMs)}, err
}

func (d *Documents) path(name string) string { return filepath.Join(d.Access.Root(), name) }

func (d *Documents) missing(name string) File {
	return File{Name: name, Path: d.path(name), Missing: true, ExpectedAbsent: new(name != Agents && name != Setup)}
}

// Get reads a document. One that is missing is no error.
func (d *Documents) Get(ctx context.Context, name string) (File, error) {
	if !slices.Contains(names, name) {
		return File{}, workspace.Refuse("unsupported file %q", name)
	}
	content, err := d.Access.ReadFile(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return d.missing(name), nil
	case err != nil:
		return File{}, err
	case !utf8.Valid(content): // an editor would save it back damaged
		return File{}, workspace.Refuse("%s is not UTF-8", name)
	}
	return d.describe(ctx, name, string(content)), nil
}

func (d *Documents) describe(ctx context.Context, name, content string) File {
	stamped, _ := d.stat(ctx, name) // the content is certain, and the time optional
	return File{
		Name: name, Path: d.path(name), Size: new(int64(len(content))), UpdatedAtMs: stamped.UpdatedAtMs,
		Hash: jscompat.Hash([]byte(content)), Content: &content,
	}
}

// Edit is the params of agents.files.set.
type Edit struct {
	Name    string  `json:"name"`
	Content *string `json:"content"`
	// ExpectedHash is that of the content to replace. ExpectedMissing says that there must be none.
	ExpectedHash    string `json:"expectedHash"`
	ExpectedMissing bool   `json:"expectedMissing"`
}

// Conflict is an Edit whose expectation does not hold. Nothing was written.
type Conflict struct {
	Name        string `json:"name"`
	CurrentHash string `json:"currentHash,omitzero"`
}

func (c *Conflict) Error() string {
	return fmt.Sprintf("agent file %q changed since it was read", c.Name)
}

// Set writes a document. On a node it must be one that the policy lets the owner edit.
func (d *Documents) Set(ctx context.Context, e Edit) (File, error) {
	switch _, local := d.Access.(workspace.LocalAccess); {
	case !slices.Contains(names, e.Name):
		return File{}, workspace.Refuse("unsupported file %q", e.Name)
	case !local && !d.Policy.CanWrite(e.Name):
		return File{}, workspace.Refuse("%s of a remote workspace is edited on its host", e.Name)
	case e.Content == nil || len(*e.Content) > workspace.MaxDocument:
		return File{}, workspace.Refuse("content must be a string of at most %d bytes", workspace.MaxDocument)
	case e.ExpectedMissing && e.ExpectedHash != "":
		return File{}, workspace.Refuse("expectedHash and expectedMissing exclude each other")
	}
	if err := d.write(ctx, e); err != nil {
		return File{}, err
	}
	return d.describe(ctx, e.Name, *e.Content), nil
}

func (d *Documents) write(ctx context.Context, e Edit) error {
	d.editing.Lock()
	defer d.editing.Unlock()
	if e.ExpectedMissing {
		if err := d.Access.CreateFile(ctx, e.Name, []byte(*e.Content)); !errors.Is(err, fs.ErrExist) {
			return err
		}
		hash, _ := d.hash(ctx, e.Name) // it is a conflict with or without one
		return &Conflict{e.Name, hash}
	}
	if e.ExpectedHash != "" {
		if hash, err := d.hash(ctx, e.Name); err != nil {
			return err
		} else if !strings.EqualFold(hash, e.ExpectedHash) {
			return &Conflict{e.Name, hash}
		}
	}
	return d.Access.WriteFile(ctx, e.Name, []byte(*e.Content))
}

// hash returns "" for a missing file.
func (d *Documents) hash(ctx context.Context, name string) (string, error) {
	content, err := d.Access.ReadFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return jscompat.Hash(content), nil
}
