package workflow

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"ockit/lib/agent"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
	"ockit/lib/store"
)

// These limits are OpenClaw's. The last is for each plugin in each session.
const (
	maxInjectionText = 32 << 10
	maxInjectionKey  = 512
	maxInjections    = 32
)

// forever is the time to live of an injection that has none, in milliseconds.
const forever = 1 << 53

var errQueueFull = fmt.Errorf("%d are waiting already", maxInjections)

func (f *Flow) offerInjections() {
	f.Plugins.Serve("enqueueNextTurnInjection", host.Method{Run: f.enqueue})
	f.Runner.Prepare = append(f.Runner.Prepare, f.inject)
}

type injectionRequest struct {
	address
	Text           string      `json:"text"`
	IdempotencyKey string      `json:"idempotencyKey"`
	Placement      string      `json:"placement"`
	TTLMs          *float64    `json:"ttlMs"`
	Metadata       jsonrpc.Raw `json:"metadata"`
}

func (r *injectionRequest) check(p *host.Plugin) error {
	switch {
	case !p.MayInject():
		return fmt.Errorf("plugins.entries.%s.hooks.allowPromptInjection is false", p.ID)
	case jscompat.Trim(r.Text) == "" || jscompat.Len(jscompat.Trim(r.Text)) > maxInjectionText:
		return fmt.Errorf("its text must have 1 to %d characters", maxInjectionText)
	case jscompat.Len(r.IdempotencyKey) > maxInjectionKey:
		return fmt.Errorf("its idempotencyKey is over %d characters", maxInjectionKey)
	case r.Placement != "" && r.Placement != agent.Prepend && r.Placement != agent.Append:
		return fmt.Errorf("its placement is neither %s nor %s", agent.Prepend, agent.Append)
	case r.TTLMs != nil && *r.TTLMs < 0:
		return errors.New("its ttlMs is negative")
	}
	return checkSize("its metadata", r.Metadata)
}

type receipt struct {
	Enqueued   bool   `json:"enqueued"`
	ID         string `json:"id"`
	SessionKey string `json:"sessionKey"`
}

// enqueue answers once the injection is stored. A refusal is no error to the plugin, so its reason is logged.
func (f *Flow) enqueue(ctx context.Context, p *host.Plugin, args host.Args) (any, error) {
	var r injectionRequest
	refuse := func(reason error) (any, error) {
		log.Printf("plugin %s: refused an injection: %v", p.ID, reason)
		return receipt{SessionKey: r.SessionKey}, nil
	}
	if err := args.Decode(&r); err != nil {
		return refuse(err)
	}
	to, err := f.resolve(r.address)
	if err := cmp.Or(err, r.check(p)); err != nil {
		return refuse(err)
	}
	key := strings.TrimSpace(r.IdempotencyKey)
	injection := agent.Injection{
		ID: cmp.Or(key, uuid.NewString()), PluginID: p.ID, Text: jscompat.Trim(r.Text), IdempotencyKey: key,
		Placement: cmp.Or(r.Placement, agent.Prepend), TTLMs: r.TTLMs, CreatedAt: time.Now().UnixMilli(), Metadata: r.Metadata,
	}
	result := receipt{ID: injection.ID, SessionKey: to.SessionKey}
	err = f.Sessions.Write(ctx,
		store.Exec("DELETE FROM injections WHERE expires_ms < ?", injection.CreatedAt),
		func(tx *sql.Tx) (err error) {
			result.Enqueued, err = insertInjection(tx, to.SessionKey, injection)
			return err
		})
	if errors.Is(err, errQueueFull) {
		return refuse(err)
	}
	return result, err
}

// insertInjection adds nothing if one with the same id is waiting.
func insertInjection(tx *sql.Tx, key string, in agent.Injection) (added bool, err error) {
	var waiting, same int
	err = tx.QueryRow("SELECT count(*), count(*) FILTER (WHERE id = ?) FROM injections WHERE session_key = ? AND plugin = ?",
		in.ID, key, in.PluginID).Scan(&waiting, &same)
	if err != nil || same > 0 {
		return false, err
	} else if waiting >= maxInjections {
		return false, errQueueFull
	}
	expires := in.CreatedAt + int64(min(*cmp.Or(in.TTLMs, new(float64(forever))), forever))
	_, err = tx.Exec("INSERT INTO injections (session_key, plugin, id, expires_ms, body) VALUES (?, ?, ?, ?, ?)",
		key, in.PluginID, in.ID, expires, string(jsonrpc.Encode(in)))
	return err == nil, err
}

type injectionRow struct {
	seq    int64
	plugin string
	body   []byte
}

// inject gives a turn what waits for it. The turn holds the session's lock, so no other reads the same rows.
// Those of a plugin that has only failed to load wait for its return.
func (f *Flow) inject(ctx context.Context, t *agent.Turn) error {
	loaded := f.Plugins.Plugins()
	if len(loaded) == 0 {
		return nil
	}
	rows, err := session.Select(ctx, f.Sessions, func(r *injectionRow) []any { return []any{&r.seq, &r.plugin, &r.body} },
		"SELECT seq, plugin, body FROM injections WHERE session_key = ? AND expires_ms >= ? ORDER BY seq", t.SessionKey, time.Now().UnixMilli())
	if err != nil {
		return fmt.Errorf("read the injections: %w", err)
	}
	for _, row := range rows {
		remove := store.Exec("DELETE FROM injections WHERE seq = ?", row.seq)
		owner := slices.IndexFunc(loaded, func(p *host.Plugin) bool { return p.ID == row.plugin })
		var injection agent.Injection
		switch {
		case owner < 0 && !f.Plugins.Disabled(row.plugin):
			continue
		case owner < 0 || !loaded[owner].MayInject():
			err = f.Sessions.Write(ctx, remove)
		default:
			err = jscompat.Parse(row.body, &injection)
			t.Inject(injection, remove)
		}
		if err != nil {
			return fmt.Errorf("an injection of plugin %s: %w", row.plugin, err)
		}
	}
	return nil
}
