package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/memory/api"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/wire"
	"ockit/lib/workspace"
	"ockit/lib/workspace/grants"
)

const (
	// patience is OpenClaw's deadline for a command that is neither a watch nor an install.
	patience = time.Minute
	// maxEvent is the size limit of a line of a watch, which may hold a path.
	maxEvent = 32 << 10
)

// workerParams is the params of workspace.memory and workspace.skills.
type workerParams struct {
	WorkspaceDir  string          `json:"workspaceDir"`
	Request       string          `json:"request"`
	Watch         bool            `json:"watch"`
	MaxReplyBytes int64           `json:"maxReplyBytes,omitzero"`
	Operation     string          `json:"operation,omitzero"`
	ReadPolicy    *grants.ForNode `json:"resourceReadPolicy,omitzero"`
}

// Memory answers one request of the node's memory worker. A listing holds only the notes that may be read.
func (w *Workspace) Memory(ctx context.Context, request string) ([]byte, error) {
	var r api.Request
	if err := jscompat.Parse([]byte(request), &r); err != nil {
		return nil, err
	}
	paths, extra, writes, err := grants.Touches(&r)
	if err != nil {
		return nil, err
	} else if len(paths) == 0 {
		paths = []string{w.root}
	}
	rules, err := w.admit("workspace.memory", touched{append(paths, extraPaths(extra)...), writes})
	if err != nil {
		return nil, err
	}
	reply, err := w.ask(ctx, "workspace.memory", workerParams{Request: request, MaxReplyBytes: rules.MaxBytes})
	if err != nil || r.Operation.Value != "list" || !jsonrpc.Valid(reply) || jsonrpc.Get(reply, "result", "files") == nil {
		return reply, err
	}
	files := slices.DeleteFunc(slices.Collect(jsonrpc.Elements(jsonrpc.Get(reply, "result", "files"))), func(file jsonrpc.Raw) bool {
		return !rules.Read(safefs.Join(w.root, jsonrpc.Text(file)))
	})
	return jsonrpc.Set(reply, jsonrpc.Array(files), "result", "files"), nil
}

func extraPaths(extra []api.ExtraPath) (paths []string) {
	for _, e := range extra {
		paths = append(paths, jscompat.Trim(e.Path))
	}
	return paths
}

// Skills runs a one-shot operation of the node's skills worker.
func (w *Workspace) Skills(ctx context.Context, operation, request string) ([]byte, error) {
	t, err := w.touchedBySkills(operation, request)
	if err != nil {
		return nil, err
	}
	rules, err := w.admit("workspace.skills", t)
	if err != nil {
		return nil, err
	}
	p := workerParams{Operation: operation, Request: request, MaxReplyBytes: rules.MaxBytes}
	if operation == "discovery" || operation == "readResources" { // only the node learns which files these read
		own := map[string]grants.Rules{w.NodeID: rules.Rules}
		p.ReadPolicy = &grants.ForNode{NodeID: w.NodeID, Policy: grants.Policy{PolicyVersion: grants.Version, Nodes: own}}
	}
	return w.ask(ctx, "workspace.skills", p)
}

func (w *Workspace) touchedBySkills(operation, request string) (t touched, err error) {
	var r struct {
		catalog.DiscoveryRequest
		catalog.InstructionsRequest
		catalog.ResourcesRequest
	}
	if err := jscompat.Parse([]byte(request), &r); err != nil {
		return t, err
	}
	switch operation {
	case "discovery", "watch":
		t.paths = []string{w.root}
		for _, root := range cmp.Or(r.SourcePlan, &catalog.SourcePlan{}).Roots {
			t.paths = append(t.paths, root.Dir)
		}
	case "readInstructions":
		t.paths = []string{r.FilePath}
	case "readResources":
		t.paths = []string{r.Skill.BaseDir}
	case workspace.OpInstall:
		t = touched{[]string{"skills"}, true}
	default:
		err = fmt.Errorf("unknown skills operation %q", operation)
	}
	return t, err
}

// Watch passes on each line of a worker's watch, until ctx ends or the node leaves.
func (w *Workspace) Watch(ctx context.Context, kind workspace.Kind, request string, report func(line []byte) error) (err error) {
	p, t := workerParams{Request: request, Watch: true}, touched{}
	if kind == workspace.Skills {
		p.Operation = "watch"
		t, err = w.touchedBySkills(p.Operation, request)
	} else {
		var r api.WatchRequest
		err = jscompat.Parse([]byte(request), &r)
		t.paths = append(extraPaths(r.Settings.ExtraPaths), w.root)
	}
	command := "workspace." + string(kind)
	if err == nil {
		_, err = w.admit(command, t)
	}
	if err != nil {
		return err
	}
	var unread []byte
	return cmp.Or(w.run(ctx, command, p, func(output []byte) error {
		for unread = append(unread, output...); bytes.ContainsRune(unread, '\n'); {
			end := bytes.IndexByte(unread, '\n') + 1
			if err := report(unread[:end]); err != nil {
				return err
			}
			unread = unread[end:]
		}
		if len(unread) > maxEvent {
			return errors.New("a line of the watch is too long")
		}
		return nil
	}), errors.New("the node ended the watch"))
}

// ask returns all of a worker's output.
func (w *Workspace) ask(ctx context.Context, command string, p workerParams) (reply []byte, err error) {
	if p.Operation != workspace.OpInstall {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	limit := min(cmp.Or(p.MaxReplyBytes, workspace.MaxReply), workspace.MaxReply)
	err = w.run(ctx, command, p, func(output []byte) error {
		if reply = append(reply, output...); int64(len(reply)) > limit {
			return fmt.Errorf("the reply is over the limit of %d bytes", limit)
		}
		return nil
	})
	return reply, err
}

// run starts a worker on the node, and gives take its output in pieces of any size.
func (w *Workspace) run(ctx context.Context, command string, p workerParams, take func([]byte) error) error {
	p.WorkspaceDir = w.root
	_, err := w.invoke(ctx, command, jsonrpc.Encode(p), func(s Stream) error {
		if err := s.Send(ctx, []byte("start")); err != nil {
			return err
		}
		return drain(ctx, s, take)
	})
	return err
}

func drain(ctx context.Context, s Stream, take func([]byte) error) error {
	for {
		message, err := s.Receive(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := take(message); err != nil {
			return err
		}
	}
}

// upload sends content in messages that are each acknowledged, and then an empty one.
func upload(ctx context.Context, s Stream, content []byte) error {
	for part := range slices.Chunk(content, wire.FileMessage) {
		if err := s.Send(ctx, part); err != nil {
			return err
		}
		if _, err := s.Receive(ctx); errors.Is(err, io.EOF) {
			return nil // the result says why the node stopped
		} else if err != nil {
			return err
		}
	}
	return s.Send(ctx, nil)
}
