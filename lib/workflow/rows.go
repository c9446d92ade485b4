package workflow

import (
	"context"
	"log"
	"strings"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
)

// Row is a session as clients see it. One that has only state, and no turn yet, has no id.
type Row struct {
	Key        string       `json:"key"`
	SessionID  string       `json:"sessionId,omitzero"`
	UpdatedAt  int64        `json:"updatedAt,omitzero"`
	Extensions []Projection `json:"pluginExtensions,omitzero"`
}

// Projection is what a plugin shows of one namespace.
type Projection struct {
	PluginID  string      `json:"pluginId"`
	Namespace string      `json:"namespace"`
	Value     jsonrpc.Raw `json:"value"`
}

const selectRows = `
	SELECT key, coalesce(id, ''), coalesce(
		(SELECT body ->> 'timestamp' FROM messages WHERE session_id = id ORDER BY seq DESC LIMIT 1), started_ms, 0) AS updated
	FROM (SELECT key FROM sessions UNION SELECT session_key FROM extensions) LEFT JOIN sessions USING (key)
	WHERE key >= ? AND key <= ? ORDER BY updated DESC, key LIMIT ?`

// Rows returns the sessions of an agent, or of all for "", the latest first.
func (f *Flow) Rows(ctx context.Context, agentID string, limit int) ([]Row, error) {
	prefix := "agent:"
	if agentID != "" {
		main, err := f.resolve(address{agentID, "main"})
		if err != nil {
			return nil, err
		}
		prefix = strings.TrimSuffix(main.SessionKey, "main")
	}
	return f.rows(ctx, prefix, prefix+"\U0010FFFF", limit)
}

// Row returns one session, or nil.
func (f *Flow) Row(ctx context.Context, agentID, key string) (*Row, error) {
	of, err := f.resolve(address{agentID, key})
	if err != nil {
		return nil, err
	}
	rows, err := f.rows(ctx, of.SessionKey, of.SessionKey, 1)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

func (f *Flow) rows(ctx context.Context, first, last string, limit int) ([]Row, error) {
	rows, err := session.Select(ctx, f.Sessions, func(r *Row) []any { return []any{&r.Key, &r.SessionID, &r.UpdatedAt} }, selectRows, first, last, limit)
	if err != nil {
		return nil, err
	}
	for _, r := range f.Plugins.Registrations("registerSessionExtension") {
		if err := f.project(ctx, r, rows); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// projectLimit is the time that one extension has for all the rows of a list.
const projectLimit = 15 * time.Second

// project adds an extension to the rows that have it. A projector that fails shows nothing, since it may be
// there to hide a part of the state.
func (f *Flow) project(ctx context.Context, r host.Registration, rows []Row) error {
	ctx, cancel := context.WithTimeout(ctx, projectLimit)
	defer cancel()
	projector := r.Args.At(0).Get("project").Func()
	for i, row := range rows {
		kept, err := f.stateOf(ctx, row.Key, r.Plugin.ID)
		if err != nil {
			return err
		}
		shown := host.Value{JSON: kept[r.Name]}
		if shown.JSON != nil && projector.Defined() {
			shown, err = projector.Call(ctx, host.Members{"sessionKey": row.Key, "sessionId": row.SessionID, "state": shown})
		}
		if err != nil {
			log.Printf("plugin %s: project %s: %v", r.Plugin.ID, r.Name, err)
		} else if shown.JSON != nil && len(shown.JSON) <= maxValue {
			rows[i].Extensions = append(rows[i].Extensions, Projection{r.Plugin.ID, r.Name, shown.JSON})
		}
	}
	return nil
}
