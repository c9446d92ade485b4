package workspace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"ockit/lib/archive"
	"ockit/lib/jsonrpc"
)

// The operations of a Change. All but the first are those of the skills worker's wire form.
const (
	OpRemove        = "remove" // the request is {slug, force?}
	OpApply         = "applyRoot"
	OpRecordSource  = "recordSource"
	OpRecordInstall = "clawhubRecordInstall"
)

const (
	// ChangeCommand is the node command that carries a Change. OpenClaw's node has none.
	ChangeCommand = "ockit.skills"
	// MaxArchive is the size limit of a skill on its way to a workspace, in bytes.
	MaxArchive = 64 << 20
	// abandoned is the age at which a staging folder must be that of a process that was killed.
	abandoned = 24 * time.Hour
)

// Change is one step of installing or removing a skill.
type Change struct {
	Operation string `json:"operation"`
	Request   string `json:"request"` // JSON text
	// Archive holds the skill of OpApply. Its request gets "extractedRoot" on the host.
	Archive []byte `json:"-"`
}

// Decide answers a "prepared" line of the skills worker with a line that holds the decision.
type Decide func(prepared []byte) (decision []byte, err error)

// Stage makes a private folder below a state folder. The caller removes it.
func Stage(stateDir string) (string, error) {
	parent, err := filepath.Abs(filepath.Join(stateDir, "staging"))
	if err == nil {
		err = os.MkdirAll(parent, 0o700)
	}
	if err != nil {
		return "", err
	}
	others, _ := os.ReadDir(parent) // what is missed now is swept another time
	for _, other := range others {
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > abandoned {
			_ = os.RemoveAll(filepath.Join(parent, other.Name()))
		}
	}
	return os.MkdirTemp(parent, "")
}

// Change has the skills worker make a change. Only OpApply asks decide.
func (w LocalAccess) Change(ctx context.Context, c Change, decide Decide) ([]byte, error) {
	if !jsonrpc.Valid([]byte(c.Request)) {
		return nil, Refuse("the request is not JSON")
	}
	switch c.Operation {
	case OpApply:
		return w.apply(ctx, c, decide)
	case OpRemove:
		return w.remove(ctx, jsonrpc.Raw(c.Request))
	case OpRecordSource, OpRecordInstall:
		return w.Skills(ctx, c.Operation, c.Request)
	}
	return nil, Refuse("unknown operation %q", c.Operation)
}

func (w LocalAccess) remove(ctx context.Context, request jsonrpc.Raw) ([]byte, error) {
	force := fmt.Sprint("--force=", jsonrpc.Get(request, "force").Kind() == 't')
	command := w.command(Skills)
	command.Argv = []string{command.Argv[0], "remove", "--json", force, "--", w.Dir, jsonrpc.Text(jsonrpc.Get(request, "slug"))}
	return RunWorker(ctx, command)
}

func (w LocalAccess) apply(ctx context.Context, c Change, decide Decide) ([]byte, error) {
	home, err := Stage(w.StateDir)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(home)
	root := filepath.Join(home, ".cache/openclaw/skill-installs/skill") // the only place that the worker takes one from
	if err := unpack(ctx, c.Archive, root); err != nil {
		return nil, err
	}
	worker, err := start(Skills, w.command(Skills, "--confine", home, w.Dir, home, OpApply))
	if err != nil {
		return nil, err
	}
	defer worker.stop()
	for line := []byte(jsonrpc.Set(jsonrpc.Raw(c.Request), jsonrpc.Quote(root), "extractedRoot")); ; {
		reply, err := worker.ask(ctx, string(line))
		if err != nil || jsonrpc.Text(jsonrpc.Get(reply, "type")) != "prepared" {
			return reply, err
		}
		if line, err = decide(reply); err != nil {
			return nil, err
		}
	}
}

func unpack(ctx context.Context, data []byte, dir string) error {
	scanned, err := archive.Scan(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if err != nil {
		return err
	}
	layout, err := scanned.Place(archive.Strip(0))
	if err == nil {
		err = os.MkdirAll(dir, 0o777) // its parent is private, and the skill's folder gets this mode
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return layout.Unpack(ctx, root)
}
