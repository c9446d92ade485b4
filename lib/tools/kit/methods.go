package kit

import (
	"context"
	"errors"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/wire"
	"ockit/lib/workspace"
	"ockit/lib/workspace/bootstrap"
	"ockit/lib/workspace/skillset"
)

// Method is a method of the gateway protocol that concerns a workspace.
type Method struct {
	Name  string
	Scope string // what an operator needs to call it
	// Serve takes JSON params, or none, and returns the payload or an [*Error].
	Serve func(ctx context.Context, params []byte) (any, error)
}

// Error is the error of a response.
type Error struct {
	Code    string      `json:"code"`
	Message string      `json:"message"`
	Details jsonrpc.Raw `json:"details,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Methods returns agents.files.list, get and set, and skills.status, install and remove.
func (k *Kit) Methods() []Method {
	return []Method{
		method(k, "agents.files.list", "operator.read", (*agent).listFiles),
		method(k, "agents.files.get", "operator.read", (*agent).getFile),
		method(k, "agents.files.set", "operator.admin", (*agent).setFile),
		method(k, "skills.status", "operator.read", (*agent).skillStatus),
		method(k, "skills.install", "operator.admin", (*agent).installSkill),
		method(k, "skills.remove", "operator.admin", (*agent).removeSkill),
	}
}

// InvokeFile runs an operator's node.invoke of a file command, under the node's path rules.
// Its error is an [*Error].
func (k *Kit) InvokeFile(ctx context.Context, nodeID, command string, params []byte) ([]byte, error) {
	payload, err := k.now.Load().remote.Invoke(ctx, nodeID, command, params)
	if err != nil {
		return nil, refusal(err)
	}
	return payload, nil
}

func method[P any](k *Kit, name, scope string, serve func(*agent, context.Context, P) (any, error)) Method {
	return Method{name, scope, func(ctx context.Context, raw []byte) (any, error) {
		var params P
		var target struct {
			AgentID string `json:"agentId"`
		}
		if len(raw) > 0 {
			if err := errors.Join(jscompat.Parse(raw, &target), jscompat.Parse(raw, &params)); err != nil {
				return nil, refusal(workspace.Refuse("invalid %s params: %w", name, err))
			}
		}
		a, err := k.now.Load().agent(target.AgentID)
		if err != nil {
			return nil, refusal(err)
		}
		payload, err := within(ctx, a.space, func(ctx context.Context) (any, error) { return serve(a, ctx, params) })
		if err != nil {
			return nil, refusal(err)
		}
		return payload, nil
	}}
}

func refusal(err error) *Error {
	switch conflict, ok := errors.AsType[*bootstrap.Conflict](err); {
	case ok:
		return &Error{wire.CodeInvalidRequest, err.Error(), jsonrpc.Set(jsonrpc.Encode(conflict), jsonrpc.Quote("agent_file_conflict"), "type")}
	case errors.Is(err, workspace.ErrUnavailable):
		return &Error{wire.CodeUnavailable, err.Error(), jsonrpc.Set(nil, jsonrpc.Quote(workspace.ErrUnavailable.Error()), "code")}
	case errors.Is(err, workspace.ErrRefused):
		return &Error{Code: wire.CodeInvalidRequest, Message: err.Error()}
	}
	return &Error{Code: wire.CodeUnavailable, Message: err.Error()}
}

// files is the payload of the agents.files methods.
type files struct {
	OK        bool             `json:"ok,omitzero"`
	AgentID   string           `json:"agentId"`
	Workspace string           `json:"workspace"`
	Files     []bootstrap.File `json:"files,omitzero"`
	File      *bootstrap.File  `json:"file,omitzero"`
}

func (a *agent) listFiles(ctx context.Context, _ struct{}) (any, error) {
	list, err := a.documents.List(ctx)
	return files{AgentID: a.id, Workspace: a.access.Root(), Files: list}, err
}

type fileParams struct {
	Name string `json:"name"`
}

func (a *agent) getFile(ctx context.Context, p fileParams) (any, error) {
	file, err := a.documents.Get(ctx, strings.TrimSpace(p.Name))
	return files{AgentID: a.id, Workspace: a.access.Root(), File: &file}, err
}

func (a *agent) setFile(ctx context.Context, edit bootstrap.Edit) (any, error) {
	edit.Name = strings.TrimSpace(edit.Name)
	file, err := a.documents.Set(ctx, edit)
	a.index.Changed(edit.Name)
	return files{OK: true, AgentID: a.id, Workspace: a.access.Root(), File: &file}, err
}

func (a *agent) skillStatus(ctx context.Context, _ struct{}) (any, error) {
	return a.skills.Status(ctx)
}

func (a *agent) installSkill(ctx context.Context, p skillset.InstallParams) (any, error) {
	result, err := a.skills.Install(ctx, p)
	if err == nil && !result.OK {
		return nil, errors.New(result.Message)
	}
	return result, err
}

type removeParams struct {
	Slug  string `json:"slug"`
	Force bool   `json:"force"`
}

func (a *agent) removeSkill(ctx context.Context, p removeParams) (any, error) {
	return a.skills.Remove(ctx, p.Slug, p.Force)
}
