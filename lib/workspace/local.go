// Package workspace reaches a workspace's memory and skills by running the workers, confined to it.
// Requests and replies pass through as bytes.
package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"ockit/lib/proc"
	"ockit/lib/safefs"
)

const (
	// MaxReply is the size limit of a worker's reply, in bytes.
	MaxReply = 100 << 20
	// maxBusy is how many requests a workspace serves at once; the rest wait.
	// Watches and installations may last for hours, and do not count.
	maxBusy = 8
)

// OpInstall is the skills operation that runs a package manager.
const OpInstall = "installDependencies"

// Local is a workspace on this machine. It is safe for concurrent use. When the context of a call ends,
// its worker is terminated, and is gone by the time the call returns.
type Local struct {
	// Dir is the workspace's real path.
	Dir string
	// Jail is what the workers may read: the workspace and the extra folders.
	Jail *safefs.Jail

	argv map[Kind][]string // up to the wire form
	home string
	busy chan struct{}
	warm warmPool
}

// Find returns the real path of a workspace, which must exist.
func Find(path string) (string, error) {
	dir, err := safefs.RealPath(path)
	if err != nil {
		return "", fmt.Errorf("find the workspace: %w", err)
	} else if info, _ := safefs.Stat(dir); !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder", path)
	}
	return dir, nil
}

// Open prepares the workspace whose real path is dir. Its workers may also read the folders in readable.
// None starts before it is needed.
func Open(dir string, readable []string) (*Local, error) {
	roots := append([]string{dir}, readable...)
	jail, err := safefs.Confine(roots...)
	if err != nil {
		return nil, err
	}
	// A service may run without a home. The skills worker's argv needs one all the same.
	home := cmp.Or(os.Getenv("HOME"), "/")
	w := &Local{Dir: dir, Jail: jail, argv: map[Kind][]string{}, home: home, busy: make(chan struct{}, maxBusy)}
	for _, kind := range []Kind{Memory, Skills} {
		argv, err := ResolveWorkspaceWorkerArgv(kind)
		if err != nil {
			return nil, err
		}
		for _, root := range roots {
			argv = append(argv, "--confine", root)
		}
		w.argv[kind] = argv
	}
	return w, nil
}

// Programs returns the paths of the workers.
func (w *Local) Programs() []string { return []string{w.argv[Memory][0], w.argv[Skills][0]} }

// Close ends the workers that are kept warm. No call may be under way.
func (w *Local) Close() { w.warm.close() }

// Memory answers one request of the memory worker, which must be a JSON object.
func (w *Local) Memory(ctx context.Context, request string) ([]byte, error) {
	if err := w.enter(ctx); err != nil {
		return nil, err
	}
	defer w.leave()
	worker := w.warm.take()
	if worker == nil {
		var err error
		if worker, err = start(Memory, w.command(Memory, "--files", w.Dir, "--stream")); err != nil {
			return nil, err
		}
	}
	reply, err := worker.ask(ctx, request)
	if err != nil || len(request)+len(reply) > bulky {
		worker.stop()
	} else {
		w.warm.put(worker)
	}
	return reply, err
}

// Skills runs a one-shot operation of the skills worker.
func (w *Local) Skills(ctx context.Context, operation, request string) ([]byte, error) {
	command := w.command(Skills, w.Dir, w.home, operation)
	// The other workers end with their stdin, and so with us. An installer would run on.
	if command.Keeper = operation == OpInstall; !command.Keeper {
		if err := w.enter(ctx); err != nil {
			return nil, err
		}
		defer w.leave()
	}
	worker, err := start(Skills, command)
	if err != nil {
		return nil, err
	}
	defer worker.stop()
	return worker.askOnce(ctx, request)
}

// Watch runs a worker's wire watch and passes each line, with its LF, to report, until ctx ends.
func (w *Local) Watch(ctx context.Context, kind Kind, request string, report func(line []byte) error) error {
	args := []string{"--watch-files", w.Dir}
	if kind == Skills {
		args = []string{w.Dir, w.home, "watch"}
	}
	worker, err := start(kind, w.command(kind, args...))
	if err != nil {
		return err
	}
	defer worker.stop()
	return worker.subscribe(ctx, request, report)
}

// command gives a worker only HOME and PATH, so that no token of ours reaches it or an installer.
func (w *Local) command(kind Kind, args ...string) proc.Command {
	return proc.Command{
		Argv:   slices.Concat(w.argv[kind], args),
		Env:    []string{"HOME=" + w.home, "PATH=" + os.Getenv("PATH")},
		Dir:    w.Dir,
		Stderr: os.Stderr,
	}
}

func (w *Local) enter(ctx context.Context) error {
	select {
	case w.busy <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (w *Local) leave() { <-w.busy }
