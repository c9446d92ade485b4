// Package keyed is the stores of api.runtime.state: durable values by key, in namespaces that belong to one plugin.
package keyed

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/store"
)

const (
	maxKeyBytes   = 512
	maxValueBytes = 1 << 20
	// A blob store is a namespace of its own, whose values are {metadata, sizeBytes, base64}.
	blobPrefix = "blob:"
)

var schema = store.Schema{`CREATE TABLE entries (
	plugin TEXT NOT NULL, namespace TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
	created INTEGER NOT NULL, expires INTEGER NOT NULL, -- Unix milliseconds; 0 is never
	UNIQUE (plugin, namespace, key));
CREATE INDEX by_age ON entries (plugin, namespace);
CREATE INDEX by_expiry ON entries (expires) WHERE expires > 0`}

// Stores is the database of all plugins. The first write makes it.
type Stores struct{ db store.Lazy }

// Options are those of openKeyedStore.
type Options struct {
	Namespace    string  `json:"namespace"`
	MaxEntries   int     `json:"maxEntries,omitzero"` // zero is no limit
	Overflow     string  `json:"overflowPolicy,omitzero"`
	DefaultTTLMs float64 `json:"defaultTtlMs,omitzero"`
	// These two are for blobs, which otherwise have only the limit of a message.
	MaxBlobBytes  int `json:"maxBytesPerEntry,omitzero"`
	MaxTotalBytes int `json:"maxBytesPerNamespace,omitzero"`
}

// Offer gives plugins the stores. JavaScript gets objects that call the methods "store.*", with Options first.
func Offer(h *host.Host, stateDir string) *Stores {
	s := &Stores{store.Lazy{Path: filepath.Join(stateDir, "plugins", "stores.sqlite"), Schema: schema}}
	for name, style := range map[string]host.Style{"openKeyedStore": host.Promise, "openSyncKeyedStore": host.Blocking} {
		h.Serve("runtime.state."+name, host.Method{Style: host.Blocking, Run: func(_ context.Context, _ *host.Plugin, args host.Args) (any, error) {
			opts, err := optionsOf(args)
			return host.Adapted{Name: "store", Value: host.Members{"options": opts, "style": style}}, err
		}})
	}
	h.Serve("runtime.state.openBlobStore", host.Method{Style: host.Blocking, Run: func(_ context.Context, _ *host.Plugin, args host.Args) (any, error) {
		opts, err := optionsOf(args)
		opts.Namespace = blobPrefix + opts.Namespace
		return host.Adapted{Name: "blobs", Value: opts}, err
	}})
	h.Serve("store.lookup", s.method((*namespace).lookup))
	h.Serve("store.entries", s.method((*namespace).entries))
	h.Serve("store.count", s.method((*namespace).count))
	h.Serve("store.put", s.method((*namespace).put))
	h.Serve("store.clear", s.method((*namespace).clear))
	return s
}

// Close closes the database, if it was opened.
func (s *Stores) Close() { s.db.Close() }

func optionsOf(args host.Args) (opts Options, err error) {
	if err = args.Decode(&opts); err == nil && (opts.Namespace == "" || len(opts.Namespace) > maxKeyBytes || opts.MaxEntries < 0) {
		err = fmt.Errorf("a store needs a namespace of 1 to %d bytes, and a positive maxEntries", maxKeyBytes)
	}
	return opts, err
}

func (s *Stores) method(run func(*namespace, context.Context, host.Args) (any, error)) host.Method {
	return host.Method{Run: func(ctx context.Context, caller *host.Plugin, args host.Args) (_ any, err error) {
		n := &namespace{db: &s.db, plugin: caller.ID, now: time.Now().UnixMilli()}
		if n.Options, err = optionsOf(args); err != nil {
			return nil, err
		}
		return run(n, ctx, args[1:])
	}}
}

// namespace is one store at one moment.
type namespace struct {
	Options
	db     *store.Lazy
	plugin string
	now    int64
}

// live selects the entries of a namespace, given its params.
const live = ` FROM entries WHERE plugin = ? AND namespace = ? AND (expires = 0 OR expires > ?)`

func (n *namespace) params(more ...any) []any {
	return append([]any{n.plugin, n.Namespace, n.now}, more...)
}

type entry struct {
	Key       string      `json:"key"`
	Value     jsonrpc.Raw `json:"value"`
	CreatedAt int64       `json:"createdAt"`
	ExpiresAt int64       `json:"expiresAt,omitzero"`
}

func (n *namespace) entries(ctx context.Context, _ host.Args) (any, error) {
	value := "json(value)"
	if n.holdsBlobs() {
		value = "json_remove(value, '$.base64')"
	}
	query := `SELECT json_object('key', key, 'value', ` + value + `, 'createdAt', created, 'expiresAt', expires)`
	return store.Documents[entry](ctx, n.db, query+live+` ORDER BY rowid`, n.params()...)
}

func (n *namespace) holdsBlobs() bool { return strings.HasPrefix(n.Namespace, blobPrefix) }

func (n *namespace) count(ctx context.Context, _ host.Args) (any, error) {
	counts, err := store.Documents[int](ctx, n.db, `SELECT count(*)`+live, n.params()...)
	return cmp.Or(counts...), err
}

func keyOf(args host.Args) (key string, err error) {
	if err = args.Decode(&key); err != nil || key == "" || len(key) > maxKeyBytes {
		return "", fmt.Errorf("a key is a string of 1 to %d bytes", maxKeyBytes)
	}
	return key, nil
}

func (n *namespace) lookup(ctx context.Context, args host.Args) (any, error) {
	key, err := keyOf(args)
	if err != nil {
		return nil, err
	}
	values, err := store.Documents[jsonrpc.Raw](ctx, n.db, `SELECT value`+live+` AND key = ?`, n.params(key)...)
	if len(values) == 0 {
		return nil, err
	}
	return values[0], nil
}

func (n *namespace) clear(ctx context.Context, _ host.Args) (any, error) {
	return nil, n.db.Write(ctx, store.Exec(`DELETE`+live, n.params()...))
}

// A slot has a value, or none.
type slot struct {
	Value jsonrpc.Raw `json:"value,omitzero"`
}

// change sets a key, or without a value deletes it. With If, it does so only if the key's slot is that one.
type change struct {
	slot
	If    *slot   `json:"if"`
	TTLMs float64 `json:"ttlMs"`
}

// outcome has the slot as it was before.
type outcome struct {
	slot
	Applied bool `json:"applied"`
}

func (n *namespace) put(ctx context.Context, args host.Args) (any, error) {
	var c change
	key, err := keyOf(args)
	if err = cmp.Or(err, args.Decode(nil, &c)); err != nil {
		return nil, err
	} else if len(c.Value) > maxValueBytes && !n.holdsBlobs() {
		return nil, fmt.Errorf("a value is over the limit of %d MiB", maxValueBytes>>20)
	}
	var out outcome
	err = n.db.Write(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRow(`SELECT value`+live+` AND key = ?`, n.params(key)...).Scan((*[]byte)(&out.Value))
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if out.Applied = c.If == nil || bytes.Equal(c.If.Value, out.Value); !out.Applied {
			return nil
		}
		const remove = `DELETE FROM entries WHERE (expires > 0 AND expires <= ?3) OR (plugin = ?1 AND namespace = ?2 AND key = ?4)`
		if _, err := tx.Exec(remove, n.params(key)...); err != nil || c.Value == nil {
			return err
		}
		return n.insert(tx, key, c)
	})
	return out, err
}

func (n *namespace) insert(tx *sql.Tx, key string, c change) error {
	var expires int64
	if ttl := cmp.Or(c.TTLMs, n.DefaultTTLMs); ttl > 0 {
		expires = n.now + int64(min(ttl, 1<<53))
	}
	_, err := tx.Exec(`INSERT INTO entries VALUES (?1, ?2, ?4, ?5, ?3, ?6)`, n.params(key, string(c.Value), expires)...)
	if err == nil && n.MaxEntries > 0 {
		err = n.evict(tx, `SELECT rowid FROM entries WHERE plugin = ?1 AND namespace = ?2 ORDER BY rowid DESC LIMIT 1 OFFSET ?3`, n.MaxEntries, "entries")
	}
	if err == nil && n.MaxTotalBytes > 0 {
		err = n.evict(tx, `SELECT max(id) FROM (SELECT rowid AS id, sum(value ->> 'sizeBytes') OVER (ORDER BY rowid DESC) AS total
			FROM entries WHERE plugin = ?1 AND namespace = ?2) WHERE total > ?3`, n.MaxTotalBytes, "bytes")
	}
	return err
}

// evict removes the row that a query finds for a limit, and all older ones.
func (n *namespace) evict(tx *sql.Tx, newestTooMany string, limit int, unit string) error {
	result, err := tx.Exec(`DELETE FROM entries WHERE plugin = ?1 AND namespace = ?2 AND rowid <= (`+newestTooMany+`)`, n.plugin, n.Namespace, limit)
	if err != nil {
		return err
	}
	if evicted, _ := result.RowsAffected(); evicted > 0 && n.Overflow == "reject-new" { // SQLite always knows the count
		return fmt.Errorf("the store %s has reached its limit of %d %s", n.Namespace, limit, unit)
	}
	return nil
}
