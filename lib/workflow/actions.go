package workflow

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"ockit/lib/auth"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/tools/schema"
)

// actionLimit ends an action that a plugin never answers. It outlasts an approval that the action waits for.
const actionLimit = 10 * time.Minute

// Action is a session action as clients see it.
type Action struct {
	PluginID       string      `json:"pluginId"`
	ID             string      `json:"id"`
	Description    string      `json:"description,omitzero"`
	Schema         jsonrpc.Raw `json:"schema,omitzero"`
	RequiredScopes []string    `json:"requiredScopes"`
}

func actionOf(r host.Registration) (a Action, err error) {
	if err := r.Args.Decode(&a); err != nil {
		return a, fmt.Errorf("the session action %s/%s is malformed: %w", r.Plugin.ID, r.Name, err)
	}
	if a.PluginID, a.ID = r.Plugin.ID, r.Name; len(a.RequiredScopes) == 0 {
		a.RequiredScopes = []string{auth.ScopeWrite}
	}
	return a, nil
}

// Actions returns those that an operator with some scopes may run.
func (f *Flow) Actions(scopes auth.Scopes) (list []Action) {
	for _, r := range f.Plugins.Registrations("registerSessionAction") {
		if a, err := actionOf(r); err == nil && scopes.Require(a.RequiredScopes...) == nil {
			list = append(list, a)
		}
	}
	return list
}

// ActionCall is the params of plugins.sessionAction.
type ActionCall struct {
	PluginID   string      `json:"pluginId"`
	ActionID   string      `json:"actionId"`
	AgentID    string      `json:"agentId,omitzero"`
	SessionKey string      `json:"sessionKey,omitzero"`
	Payload    jsonrpc.Raw `json:"payload,omitzero"`
}

// Client is the operator who runs an action.
type Client struct {
	ConnID string      `json:"connId"`
	Scopes auth.Scopes `json:"scopes"`
}

// ActionResult is a handler's answer. Without OK it has Error, and perhaps Code and Details.
type ActionResult struct {
	OK            bool        `json:"ok"`
	Result        jsonrpc.Raw `json:"result,omitzero"`
	Reply         jsonrpc.Raw `json:"reply,omitzero"`
	ContinueAgent *bool       `json:"continueAgent,omitzero"`
	Error         string      `json:"error,omitzero"`
	Code          string      `json:"code,omitzero"`
	Details       jsonrpc.Raw `json:"details,omitzero"`
}

// Act runs a session action. What its handler throws is logged, and kept from the client.
func (f *Flow) Act(ctx context.Context, call ActionCall, by Client) (ActionResult, error) {
	r, found := f.find("registerSessionAction", call.PluginID, call.ActionID)
	if !found {
		return ActionResult{}, fmt.Errorf("unknown plugin session action: %.100s/%.100s", call.PluginID, call.ActionID)
	}
	if err := f.admit(r, &call, by); err != nil {
		return ActionResult{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, actionLimit)
	defer cancel()
	answer, err := r.Args.At(0).Get("handler").Func().Call(ctx, jsonrpc.Set(jsonrpc.Encode(call), jsonrpc.Encode(by), "client"))
	if err != nil {
		log.Printf("plugin %s: session action %s: %v", call.PluginID, call.ActionID, err)
		return ActionResult{}, errors.New("plugin session action failed")
	}
	result := ActionResult{OK: true}
	if answer.JSON.Kind() == 'n' || answer.Decode(&result) != nil || result.OK != (result.Error == "") {
		return ActionResult{}, fmt.Errorf("%w: the action's result must be an object, with an error only if ok is false", ErrInvalid)
	}
	sizes := []int{len(result.Result), len(result.Reply), len(result.Details)}
	if slices.Max(sizes) > maxValue {
		return ActionResult{}, checkSize("the action's result", answer.JSON)
	}
	return result, nil
}

// admit checks a call, and gives it the full form of its session key.
func (f *Flow) admit(r host.Registration, call *ActionCall, by Client) error {
	action, err := actionOf(r)
	if err != nil {
		return err
	} else if err := by.Scopes.Require(action.RequiredScopes...); err != nil {
		return err
	} else if err := checkSize("the payload", call.Payload); err != nil {
		return err
	}
	if action.Schema != nil {
		payload := call.Payload
		if payload == nil {
			payload = jsonrpc.Raw("null")
		}
		if err := schema.Check(action.Schema, payload); err != nil {
			return fmt.Errorf("%w: plugin session action payload does not match schema: %w", ErrInvalid, err)
		}
	}
	var in address
	if call.SessionKey != "" {
		in, err = f.resolve(address{call.AgentID, call.SessionKey})
	}
	call.AgentID, call.SessionKey = in.AgentID, in.SessionKey
	return err
}
