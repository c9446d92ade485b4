package main

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/goccy/go-json/jsontext"
	"golang.org/x/sys/unix"

	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
	"ockit/lib/safefs"
	"ockit/lib/skills/install"
	"ockit/lib/worker"
)

// uploadsDir, below the home folder, is where a node host unpacks the skills that a Gateway sends.
const uploadsDir = ".cache/openclaw/skill-installs"

var errHungUp = errors.New("the Gateway closed stdin")

// dialogue is an operation in which the Gateway decides, line by line, whether it goes on.
type dialogue struct {
	in  *jsonl.Reader
	out *jsonl.Writer
}

// line is one line of a dialogue's output.
type line struct {
	Type string `json:"type"`
	Mode string `json:"mode,omitzero"`
	*install.Checkpoint
	Result any `json:"result,omitzero"`
}

func (d dialogue) read(v any) error {
	data, err := d.in.Next()
	if errors.Is(err, io.EOF) {
		return errHungUp
	}
	if err != nil {
		return err
	}
	return worker.ParseObject(data, v)
}

// ask sends a checkpoint. It returns nil if the Gateway agrees, and an *install.Failure if it refuses.
func (d dialogue) ask(prepared line) error {
	prepared.Type = "prepared"
	if err := d.out.Encode(prepared); err != nil {
		return err
	}
	var reply struct {
		Decision jsontext.Value `json:"decision"`
	}
	if err := d.read(&reply); err != nil || reply.Decision.Kind() == 'n' {
		return err
	}
	refusal := new(install.Failure)
	if err := jscompat.Parse(reply.Decision, refusal); err != nil {
		return errors.New(`the Gateway's "decision" is neither null nor a refusal`)
	}
	if refusal.Kind != install.InvalidRequest {
		refusal.Kind = install.Unavailable
	}
	return refusal
}

func (h host) applyRoot(d dialogue) error {
	var req install.ApplyRequest
	if err := d.read(&req); err != nil {
		return err
	}
	if err := childOf(filepath.Join(h.home, uploadsDir), req.ExtractedRoot); err != nil {
		return err
	}
	result := install.ApplyRoot(h.tracked(), req, func(mode string) error { return d.ask(line{Mode: mode}) })
	return d.out.Encode(line{Type: "result", Result: result})
}

func (h host) removeSkill(d dialogue) error {
	var req install.RemoveRequest
	if err := d.read(&req); err != nil {
		return err
	}
	if dir, err := h.tracked().InstallDir(req.Plan.Slug); err != nil || dir != req.Plan.TargetDir {
		return fmt.Errorf("%q is not the folder of skill %q in this workspace", req.Plan.TargetDir, req.Plan.Slug)
	}
	err := install.RemoveSkill(h.tracked(), req, func(checkpoint install.Checkpoint) error {
		if err := d.ask(line{Checkpoint: &checkpoint}); err != nil || !stdinHungUp() {
			return err
		}
		return errHungUp // closing stdin is how a Gateway takes its consent back
	})
	return d.out.Encode(line{Type: "result", Result: outcomeOf(err)})
}

// stdinHungUp reports whether stdin is a pipe or socket whose other end is closed.
func stdinHungUp() bool {
	fds := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}
	n, _ := unix.Poll(fds, 0)
	return n > 0 && fds[0].Revents&unix.POLLHUP != 0
}

// childOf fails unless path is spelled as an entry of dir.
func childOf(dir, path string) error {
	if parent, name := safefs.Split(path); parent != dir || name == "." || name == ".." {
		return fmt.Errorf("%q is not a folder of %s", path, dir)
	}
	return nil
}
