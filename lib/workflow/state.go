package workflow

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"

	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
	"ockit/lib/store"
)

// maxPatchTries bounds how often patchSessionEntry asks its update again, after another writer came between.
const maxPatchTries = 100

var errStale = errors.New("the session's state keeps changing")

// state is what one plugin keeps in one session, by namespace.
type state map[string]jsonrpc.Raw

func (f *Flow) offerState() {
	f.Plugins.Serve("runtime.agent.session.getSessionEntry", host.Method{Style: host.Blocking, Run: f.getEntry})
	f.Plugins.Serve("runtime.agent.session.patchSessionEntry", host.Method{Run: f.patchEntry})
	for _, hook := range []hooks.Name{hooks.TrustedToolPolicy, hooks.BeforeToolCall} {
		f.Plugins.Extend(string(hook), f.stateReader)
	}
}

// stateReader gives a guard ctx.getSessionExtension. If the store fails it throws, so that the guard fails closed.
func (f *Flow) stateReader(_ context.Context, p *host.Plugin, scope jsonrpc.Raw) host.Members {
	read := func(ctx context.Context, args host.Args) (any, error) {
		var of address
		if err := jscompat.Parse(scope, &of); err != nil || of.SessionKey == "" {
			return nil, err
		}
		of, err := f.resolve(of)
		if err != nil {
			return nil, err
		}
		kept, err := f.stateOf(ctx, of.SessionKey, p.ID)
		return orUndefined(kept[jsonrpc.Text(args.At(0).JSON)]), err
	}
	return host.Members{"getSessionExtension": host.Callback{Style: host.Blocking, Run: read}}
}

const selectState = "SELECT state FROM extensions WHERE session_key = ? AND plugin = ?"

func (f *Flow) stateOf(ctx context.Context, key, plugin string) (state, error) {
	kept := state{}
	rows, err := session.Select(ctx, f.Sessions, store.Column[[]byte], selectState, key, plugin)
	if len(rows) > 0 {
		err = jscompat.Parse(rows[0], &kept)
	}
	return kept, err
}

// changeState edits a plugin's state in one transaction.
func (f *Flow) changeState(ctx context.Context, key, plugin string, edit func(state) error) error {
	return f.Sessions.Write(ctx, func(tx *sql.Tx) error {
		text, kept := []byte("{}"), state{}
		if err := tx.QueryRow(selectState, key, plugin).Scan(&text); err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		} else if err := jscompat.Parse(text, &kept); err != nil {
			return err
		} else if err := edit(kept); err != nil {
			return err
		}
		if len(kept) == 0 {
			return store.Exec("DELETE FROM extensions WHERE session_key = ? AND plugin = ?", key, plugin)(tx)
		}
		return store.Exec("INSERT OR REPLACE INTO extensions (session_key, plugin, state) VALUES (?, ?, ?)", key, plugin, string(jsonrpc.Encode(kept)))(tx)
	})
}

func (f *Flow) checkExtension(plugin, namespace string, value jsonrpc.Raw) error {
	if _, found := f.find("registerSessionExtension", plugin, namespace); !found {
		return fmt.Errorf("%w: unknown plugin session extension: %.100s/%.100s", ErrInvalid, plugin, namespace)
	}
	return checkSize("the value", value)
}

// Patch is the params of sessions.pluginPatch.
type Patch struct {
	Key       string      `json:"key"`
	AgentID   string      `json:"agentId"`
	PluginID  string      `json:"pluginId"`
	Namespace string      `json:"namespace"`
	Value     jsonrpc.Raw `json:"value"`
	Unset     bool        `json:"unset"`
}

// Patch sets or unsets one namespace of a session, which need not have had a turn yet, and returns its full key.
func (f *Flow) Patch(ctx context.Context, p Patch) (key string, err error) {
	to, err := f.resolve(address{p.AgentID, p.Key})
	if err != nil {
		return "", err
	} else if p.Unset == (p.Value != nil) {
		return "", fmt.Errorf("%w: give either value or unset", ErrInvalid)
	} else if err := f.checkExtension(p.PluginID, p.Namespace, p.Value); err != nil {
		return "", err
	}
	return to.SessionKey, f.changeState(ctx, to.SessionKey, p.PluginID, func(kept state) error {
		if kept[p.Namespace] = p.Value; p.Unset {
			delete(kept, p.Namespace)
		}
		return nil
	})
}

// entry is a session as a plugin sees it: without the state of any other.
type entry struct {
	SessionID  string           `json:"sessionId,omitzero"`
	Extensions map[string]state `json:"pluginExtensions"`
}

func (f *Flow) entryOf(ctx context.Context, p *host.Plugin, args host.Args) (key string, e entry, err error) {
	var of address
	if err := args.Decode(&of); err != nil {
		return "", e, err
	} else if of, err = f.resolve(of); err != nil {
		return "", e, err
	}
	s, _, err := f.Sessions.Get(ctx, of.SessionKey)
	if err != nil {
		return "", e, err
	}
	kept, err := f.stateOf(ctx, of.SessionKey, p.ID)
	return of.SessionKey, entry{s.ID, map[string]state{p.ID: kept}}, err
}

func (f *Flow) getEntry(ctx context.Context, p *host.Plugin, args host.Args) (any, error) {
	_, e, err := f.entryOf(ctx, p, args)
	if err != nil || e.SessionID == "" && len(e.Extensions[p.ID]) == 0 {
		return nil, err
	}
	return e, nil
}

// patchEntry holds no lock while the plugin's update runs. It asks again if the state has changed meanwhile.
func (f *Flow) patchEntry(ctx context.Context, p *host.Plugin, args host.Args) (any, error) {
	for range maxPatchTries {
		key, e, err := f.entryOf(ctx, p, args)
		if err != nil {
			return nil, err
		}
		patch, err := args.At(0).Get("update").Func().Call(ctx, e)
		if err != nil || patch.JSON.Kind() != '{' {
			return e, err
		}
		next, err := f.stateAfter(p, e, patch)
		if err != nil {
			return nil, err
		}
		err = f.changeState(ctx, key, p.ID, func(kept state) error {
			if !maps.EqualFunc(kept, e.Extensions[p.ID], func(a, b jsonrpc.Raw) bool { return bytes.Equal(a, b) }) {
				return errStale
			}
			clear(kept)
			maps.Copy(kept, next)
			return nil
		})
		if !errors.Is(err, errStale) {
			return entry{e.SessionID, map[string]state{p.ID: next}}, err
		}
	}
	return nil, errStale
}

// stateAfter checks the result of an update, and returns the state that it asks for.
func (f *Flow) stateAfter(p *host.Plugin, before entry, patch host.Value) (next state, err error) {
	for key, value := range jsonrpc.Members(patch.JSON) {
		if key != "pluginExtensions" && (key != "sessionId" || jsonrpc.Text(value) != before.SessionID) {
			return nil, fmt.Errorf("oc-gateway lets a plugin patch only pluginExtensions, not %.100s", key)
		}
	}
	var after entry
	if err := patch.Decode(&after); err != nil || after.Extensions == nil {
		return before.Extensions[p.ID], err
	}
	for owner, kept := range after.Extensions {
		if owner != p.ID {
			return nil, fmt.Errorf("plugin %s may not change the state of %.100s", p.ID, owner)
		}
		for namespace, value := range kept {
			if err := f.checkExtension(owner, namespace, value); err != nil {
				return nil, err
			}
		}
	}
	return after.Extensions[p.ID], nil
}
