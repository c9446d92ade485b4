package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// launch is what execve needs.
type launch struct {
	path, dir string
	argv, env []string
}

// Check reports a program or a folder that is missing, without starting anything.
func (c Command) Check() error {
	l, err := c.resolve()
	if err == nil && (filepath.IsAbs(l.path) || c.Dir == "") {
		_, err = exec.LookPath(l.path)
	}
	if err != nil {
		return fmt.Errorf("start %s: %w", c.Argv[0], err)
	}
	return nil
}

func (c Command) resolve() (launch, error) {
	l := launch{path: c.Argv[0], dir: c.Dir, argv: c.Argv, env: []string{}} // a nil env would inherit ours
	search, seen := os.Getenv("PATH"), make(map[string]bool, len(c.Env))
	for _, entry := range slices.Backward(c.Env) {
		name, value, _ := strings.Cut(entry, "=")
		if seen[name] {
			continue
		}
		seen[name], l.env = true, append(l.env, entry)
		if name == "PATH" {
			search = value
		}
	}
	slices.Reverse(l.env)
	if slices.ContainsFunc(slices.Concat(c.Argv, c.Env), func(s string) bool { return strings.Contains(s, "\x00") }) {
		return l, fmt.Errorf("an argument or a variable holds a NUL byte: %w", syscall.EINVAL)
	}
	if c.Dir != "" {
		// The kernel's ENOENT would seem to be about the program.
		if _, err := os.Stat(c.Dir); err != nil {
			return l, fmt.Errorf("working directory: %w", err)
		}
	}
	if strings.Contains(l.path, "/") {
		return l, nil
	}
	for _, dir := range filepath.SplitList(search) {
		// A relative entry would run whatever the current folder holds.
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, l.path)); err == nil {
			l.path = path
			return l, nil
		}
	}
	return l, exec.ErrNotFound
}

// start starts the program. An error is the bare errno, since callers name the program.
func (l launch) start(files []*os.File, sys *syscall.SysProcAttr) (*os.Process, error) {
	process, err := os.StartProcess(l.path, l.argv, &os.ProcAttr{Dir: l.dir, Env: l.env, Files: files, Sys: sys})
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return process, err
}

// direct is a child without a keeper.
type direct struct{ process *os.Process }

func startDirect(l launch, stdio []*os.File) (child, int, error) {
	process, err := l.start(stdio, &syscall.SysProcAttr{Setpgid: true})
	if err != nil {
		return nil, 0, err
	}
	return direct{process}, process.Pid, nil
}

func (d direct) signal(sig syscall.Signal) error {
	if err := d.process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

func (d direct) wait() (Exit, error) {
	state, err := d.process.Wait()
	if err != nil {
		return unknownExit, fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	}
	status, _ := state.Sys().(syscall.WaitStatus)
	return exitOf(status), nil
}
