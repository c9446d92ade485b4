package notes

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/memory/api"
	"ockit/lib/proc"
	"ockit/lib/safefs"
	"ockit/lib/workspace"
)

// minPipeline is the size of a batch that repays the start of a worker for it alone.
const minPipeline = 32

// Roots returns the absolute paths of extraPaths, which the workers of the workspace at dir must be allowed
// to read: see [workspace.Open].
func Roots(dir string, extraPaths []api.ExtraPath) (roots []string) {
	for _, extra := range extraPaths {
		if path := jscompat.Trim(extra.Path); path != "" {
			roots = append(roots, safefs.Abs(dir, path))
		}
	}
	return roots
}

// Local returns the client of a workspace on this machine, which was opened with the [Roots] of extraPaths.
func Local(w *workspace.Local, extraPaths []api.ExtraPath) (*Client, error) {
	argv, err := workspace.ResolveWorkspaceWorkerArgv(workspace.Memory)
	if err != nil {
		return nil, err
	}
	for _, root := range append(Roots(w.Dir, extraPaths), w.Dir) {
		argv = append(argv, "--confine", root)
	}
	return &Client{Transport: w, Dir: w.Dir, ExtraPaths: extraPaths, Streams: &Streams{w.Dir, argv}}, nil
}

// Streams runs the forms that only our own worker has: pipelined requests, and events that name their files.
type Streams struct {
	dir  string
	argv []string
}

// pipeline sends all the requests at once to a worker of their own, and passes on each reply.
func (s *Streams) pipeline(ctx context.Context, requests []request, reply func(i int, line []byte) error) error {
	var input bytes.Buffer
	lines := jsonl.NewWriter(&input)
	for _, r := range requests {
		if err := lines.Encode(r); err != nil {
			return err
		}
	}
	replies := 0
	return s.run(ctx, []string{"--stream"}, input.Bytes(), func(line []byte) (bool, error) {
		replies++
		return replies == len(requests), reply(replies-1, line)
	})
}

func (s *Streams) watch(ctx context.Context, extraPaths []api.ExtraPath, report func(Event)) error {
	args := []string{"--watch-files"}
	for _, root := range Roots(s.dir, extraPaths) {
		args = append(args, "--extra-path", root)
	}
	return s.run(ctx, args, nil, func(line []byte) (bool, error) {
		var e Event
		if err := parse(line, &e); err != nil {
			return false, err
		}
		report(e)
		return false, nil
	})
}

// run feeds a worker, and gives take each line of its output until take has had the last one.
// The worker gets none of our environment but HOME, and is gone when run returns.
func (s *Streams) run(ctx context.Context, args []string, input []byte, take func(line []byte) (last bool, err error)) error {
	command := proc.Command{
		Argv:   slices.Concat(s.argv, []string{"--files", s.dir}, args),
		Env:    []string{"HOME=" + cmp.Or(os.Getenv("HOME"), "/")},
		Stderr: os.Stderr,
	}
	ctx, stop := context.WithCancel(ctx)
	output, stdout := io.Pipe()
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		result, err := proc.Feed(ctx, command, input, stdout)
		stdout.CloseWithError(cmp.Or(err, fmt.Errorf("oc-memory-worker ended with status %v", result.Exit)))
	}()
	defer func() {
		stop()
		output.Close()
		<-gone
	}()
	for lines := jsonl.NewReader(output, workspace.MaxReply); ; {
		line, err := lines.Next()
		if err != nil {
			return err
		}
		if last, err := take(line); last || err != nil {
			return err
		}
	}
}
