package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/workspace"
)

// maxPage is the most entries that a node lists at once, and maxPages how many pages of one folder we take.
const maxPage, maxPages = 5000, 20

// fileParams is the params of the file.* and dir.* commands. It never asks to follow a link.
type fileParams struct {
	Path                  string      `json:"path"`
	PreflightOnly         bool        `json:"preflightOnly,omitzero"`
	ExpectedCanonicalPath string      `json:"expectedCanonicalPath,omitzero"`
	ExpectedBinding       jsonrpc.Raw `json:"expectedBinding,omitzero"`
	MaxBytes              int64       `json:"maxBytes,omitzero"`

	Content         *[]byte `json:"contentBase64,omitzero"`
	SizeBytes       *int    `json:"sizeBytes,omitzero"`
	ExpectedSHA256  string  `json:"expectedSha256,omitzero"`
	CreateParents   bool    `json:"createParents,omitzero"`
	Overwrite       bool    `json:"overwrite,omitzero"`
	RejectHardlinks bool    `json:"rejectHardlinks,omitzero"`

	MaxEntries int    `json:"maxEntries,omitzero"`
	PageToken  string `json:"pageToken,omitzero"`
}

// filePayload is their payloads, refusals included.
type filePayload struct {
	OK      bool        `json:"ok"`
	Code    string      `json:"code"`
	Message string      `json:"message"`
	Path    string      `json:"path"`
	Binding jsonrpc.Raw `json:"binding"`

	Type            string  `json:"type"`
	Size            int64   `json:"size"`
	MtimeMs         float64 `json:"mtimeMs"`
	Content         []byte  `json:"base64"`
	SHA256          string  `json:"sha256"`
	Status          string  `json:"status"`
	RejectHardlinks bool    `json:"rejectHardlinks"`

	Entries []struct {
		Name  string `json:"name"`
		IsDir bool   `json:"isDir"`
	} `json:"entries"`
	NextPageToken string `json:"nextPageToken"`

	raw []byte
}

// Invoke runs file.stat, file.fetch, file.write or dir.list for an operator, under the node's path rules.
// A file error is in the payload, as on the wire.
func (c *Config) Invoke(ctx context.Context, nodeID, command string, params []byte) (payload []byte, err error) {
	var p fileParams
	if err := jscompat.Parse(params, &p); err != nil {
		return nil, workspace.Refuse("invalid params: %w", err)
	}
	p.ExpectedCanonicalPath, p.ExpectedBinding, p.SizeBytes = "", nil, nil
	switch {
	case !slices.Contains([]string{"file.stat", "file.fetch", "file.write", "dir.list"}, command):
		return nil, workspace.Refuse("%s cannot be invoked directly", command)
	case !filepath.IsAbs(p.Path) || (command == "file.write") != (p.Content != nil) || p.PreflightOnly:
		return nil, workspace.Refuse("%s needs an absolute path, contentBase64 only if it writes, and no preflightOnly", command)
	}
	r, err := c.on(nodeID, "/").file(ctx, command, p.Path, p, *cmp.Or(p.Content, new([]byte)))
	if r.raw != nil {
		return r.raw, nil
	}
	return nil, err
}

// Stat is file.stat.
func (w *Workspace) Stat(ctx context.Context, name string) (workspace.FileInfo, error) {
	r, err := w.file(ctx, "file.stat", name, fileParams{}, nil)
	if r.Code == "SYMLINK_REDIRECT" || r.Code == "UNSUPPORTED_FILE_TYPE" {
		return workspace.FileInfo{}, nil
	}
	return workspace.FileInfo{Regular: r.Type == "file", Size: r.Size, MtimeMs: r.MtimeMs}, err
}

// Folders is dir.list.
func (w *Workspace) Folders(ctx context.Context, name string) (names []string, err error) {
	p := fileParams{MaxEntries: maxPage}
	for range maxPages {
		r, err := w.file(ctx, "dir.list", name, p, nil)
		for _, entry := range r.Entries {
			if entry.IsDir {
				names = append(names, entry.Name)
			}
		}
		if p.PageToken = r.NextPageToken; err != nil || p.PageToken == "" {
			return names, err
		}
	}
	return nil, workspace.Refuse("%s has more than %d entries", name, maxPage*maxPages)
}

// ReadFile is file.fetch.
func (w *Workspace) ReadFile(ctx context.Context, name string) ([]byte, error) {
	r, err := w.file(ctx, "file.fetch", name, fileParams{MaxBytes: workspace.MaxDocument}, nil)
	if err == nil && (len(r.Content) > workspace.MaxDocument || jscompat.Hash(r.Content) != r.SHA256) {
		return nil, fmt.Errorf("the node sent %s with the wrong size or digest", name)
	}
	return r.Content, err
}

// WriteFile is file.write.
func (w *Workspace) WriteFile(ctx context.Context, name string, content []byte) error {
	_, err := w.file(ctx, "file.write", name, fileParams{Content: &content, Overwrite: true, RejectHardlinks: true}, content)
	return err
}

// CreateFile is file.create. A node without that command is refused, since no other is exclusive.
func (w *Workspace) CreateFile(ctx context.Context, name string, content []byte) error {
	r, err := w.file(ctx, "file.create", name, fileParams{SizeBytes: new(len(content)), MaxBytes: workspace.MaxDocument}, content)
	if err == nil && r.Status != "created" {
		return &fs.PathError{Op: "create", Path: name, Err: fs.ErrExist}
	}
	return err
}

// file runs a command twice: as a preflight, and then bound to the file that the preflight found.
func (w *Workspace) file(ctx context.Context, command, name string, p fileParams, content []byte) (filePayload, error) {
	writes := p.Content != nil || p.SizeBytes != nil
	rules, err := w.admit(command, touched{[]string{name}, writes})
	if err != nil {
		return filePayload{}, err
	}
	if rules.MaxBytes > 0 && int64(len(content)) > rules.MaxBytes {
		return filePayload{}, workspace.Refuse("%s is over the node's maxBytes of %d", name, rules.MaxBytes)
	} else if writes {
		p.ExpectedSHA256 = cmp.Or(p.ExpectedSHA256, jscompat.Hash(content))
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.Path, p.PreflightOnly = filepath.Join(w.root, name), true
	if rules.MaxBytes > 0 && (p.MaxBytes <= 0 || p.MaxBytes > rules.MaxBytes) {
		p.MaxBytes = rules.MaxBytes
	}
	var talk, idle func(Stream) error
	if p.SizeBytes != nil {
		talk, idle = func(s Stream) error { return upload(ctx, s, content) }, func(Stream) error { return nil }
	}
	found, err := w.exchange(ctx, command, p, idle)
	switch {
	case err != nil:
		return found, err
	case found.Path != p.Path:
		return filePayload{}, workspace.Refuse("%s is really %q on the node", p.Path, found.Path)
	case found.Binding == nil || p.RejectHardlinks && !found.RejectHardlinks:
		return filePayload{}, errors.New("the node cannot identify files or refuse hard links; update it")
	}
	p.PreflightOnly, p.ExpectedCanonicalPath, p.ExpectedBinding = false, found.Path, found.Binding
	return w.exchange(ctx, command, p, talk)
}

func (w *Workspace) exchange(ctx context.Context, command string, p fileParams, talk func(Stream) error) (r filePayload, err error) {
	payload, err := w.invoke(ctx, command, jsonrpc.Encode(p), talk)
	if err == nil {
		err = jscompat.Parse(payload, &r)
	}
	switch r.raw = payload; {
	case err != nil:
		return filePayload{}, err
	case r.OK:
		return r, nil
	case r.Code == "NOT_FOUND":
		return r, &fs.PathError{Op: command, Path: p.Path, Err: fs.ErrNotExist}
	case r.Code == "READ_ERROR" || r.Code == "WRITE_ERROR" || r.Code == "CANONICAL_PATH_CHANGED":
		return r, fmt.Errorf("%s: %s", r.Code, r.Message)
	}
	return r, workspace.Refuse("%s: %s", r.Code, r.Message)
}
