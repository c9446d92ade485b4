// Package notes is the typed client of the memory worker's protocol. It touches no file itself, so it serves
// a worker on this machine and one behind a paired node alike.
package notes

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/safefs"
	"ockit/lib/worker"
	"ockit/lib/workspace"
)

// inFlight is how many requests of a batch are under way at once. It hides a network's delay, and stays small
// because OpenClaw's node starts a process of 200 MB for each.
const inFlight = 4

// Transport carries the worker's two wire forms. A [*workspace.Local] is one.
type Transport interface {
	// Memory sends one request of --files, and returns the reply.
	Memory(ctx context.Context, request string) ([]byte, error)
	// Watch sends the settings line of --watch-files, and reports each line until ctx ends or the watch fails.
	Watch(ctx context.Context, kind workspace.Kind, request string, report func(line []byte) error) error
}

// Client reaches the notes of one workspace. Its paths are relative to the workspace. A failed operation
// is a [*worker.Error], with the worker's name and code. It is safe for concurrent use.
type Client struct {
	Transport Transport
	// Dir is the workspace's absolute path on its host.
	Dir string
	// ExtraPaths are the other files and folders of notes.
	ExtraPaths []api.ExtraPath
	// Streams, if set, is a faster way to the same files for batches and watches.
	Streams *Streams
}

type request struct {
	Operation  string          `json:"operation"`
	ExtraPaths []api.ExtraPath `json:"extraPaths,omitzero"`
	FilePath   string          `json:"filePath,omitzero"`
	Params     *readParams     `json:"params,omitzero"`
	Method     string          `json:"method,omitzero"`
	Args       []any           `json:"args,omitzero"`
}

// Reply is the outcome of one request in a batch.
type Reply[T any] struct {
	Result T             `json:"result"`
	Error  *worker.Error `json:"error"`
}

// Abs returns the path of a note on its host.
func (c *Client) Abs(path string) string { return safefs.Join(c.Dir, path) }

// Rel returns a path, absolute or not, as List spells it.
func (c *Client) Rel(path string) string {
	rel, _ := filepath.Rel(c.Dir, c.Abs(path)) // both are absolute
	return rel
}

// List returns the paths of all notes.
func (c *Client) List(ctx context.Context) ([]string, error) {
	listing, err := call[*struct {
		Files []string `json:"files"`
	}](ctx, c, request{Operation: "list", ExtraPaths: c.ExtraPaths})
	if err != nil {
		return nil, err
	} else if listing == nil {
		return nil, errors.New("the memory worker's list has no result")
	}
	for i, file := range listing.Files {
		listing.Files[i] = c.Rel(file)
	}
	return listing.Files, nil
}

// Selection is the part of a note to read. A zero number has the worker's default.
type Selection struct {
	Path     string `json:"relPath"`
	From     int    `json:"from,omitzero"`
	Lines    int    `json:"lines,omitzero"`
	MaxChars int    `json:"maxChars,omitzero"`
}

type readParams struct {
	Selection
	ExtraPaths []api.ExtraPath `json:"extraPaths,omitzero"`
}

// Excerpt is the result of memory_get.
type Excerpt struct {
	Status    string `json:"status"` // "ok" or "not_found"
	Text      string `json:"text"`
	Path      string `json:"path"`
	From      int    `json:"from,omitzero"`
	Lines     *int   `json:"lines,omitzero"` // nil if the note was not found
	Truncated bool   `json:"truncated,omitzero"`
	NextFrom  int    `json:"nextFrom,omitzero"`
}

// Read returns lines of a note. The worker refuses a file that is not one.
func (c *Client) Read(ctx context.Context, s Selection) (Excerpt, error) {
	return call[Excerpt](ctx, c, request{Operation: "read", Params: &readParams{s, c.ExtraPaths}})
}

// Append adds text to a file of the workspace, note or not, and returns how many lines it had before.
func (c *Client) Append(ctx context.Context, path, text string) (int, error) {
	return Maintain[int](ctx, c, "appendCorpus", c.Abs(path), text)
}

// Maintain calls a maintenance method whose result is a T. Its paths are the host's: see [Client.Abs].
func Maintain[T any](ctx context.Context, c *Client, method string, args ...any) (T, error) {
	return call[T](ctx, c, request{Operation: "maintenance", Method: method, Args: append([]any{}, args...)})
}

// Version identifies the content of a note.
type Version struct {
	Size int64  `json:"size"`
	Hash string `json:"hash"` // of its text: see [jscompat.HashText]
}

// Inspect returns the version of each note, or nil for one that is gone.
func (c *Client) Inspect(ctx context.Context, paths []string) ([]Reply[*Version], error) {
	return callEach[*Version](ctx, c, "inspect", paths)
}

// Document is a whole note.
type Document struct {
	Content string `json:"content"`
}

// ReadForIndexing returns the text of each note.
func (c *Client) ReadForIndexing(ctx context.Context, paths []string) ([]Reply[Document], error) {
	return callEach[Document](ctx, c, "readForIndexing", paths)
}

func call[T any](ctx context.Context, c *Client, r request) (result T, err error) {
	var reply Reply[T]
	if err := c.exchange(ctx, r, &reply); err != nil {
		return result, err
	} else if reply.Error != nil {
		return result, reply.Error
	}
	return reply.Result, nil
}

// callEach runs an operation on each of paths. Its error is the transport's; those of the files are in the replies.
func callEach[T any](ctx context.Context, c *Client, operation string, paths []string) ([]Reply[T], error) {
	requests, replies := make([]request, len(paths)), make([]Reply[T], len(paths))
	for i, path := range paths {
		requests[i] = request{Operation: operation, FilePath: c.Abs(path)}
	}
	if c.Streams != nil && len(paths) >= minPipeline {
		return replies, c.Streams.pipeline(ctx, requests, func(i int, line []byte) error { return parse(line, &replies[i]) })
	}
	group, ctx := errgroup.WithContext(ctx)
	if group.SetLimit(inFlight); c.Streams != nil {
		group.SetLimit(1) // so that one warm worker serves them all
	}
	for i, r := range requests {
		group.Go(func() error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			return c.exchange(ctx, r, &replies[i])
		})
	}
	return replies, group.Wait()
}

func (c *Client) exchange(ctx context.Context, r request, reply any) error {
	line, err := jscompat.Stringify(r)
	if err != nil {
		return err
	}
	if line, err = c.Transport.Memory(ctx, string(line)); err != nil {
		return err
	}
	return parse(line, reply)
}

func parse(line []byte, v any) error {
	if err := jscompat.Parse(line, v); err != nil {
		return fmt.Errorf("read the memory worker's output: %w", err)
	}
	return nil
}
