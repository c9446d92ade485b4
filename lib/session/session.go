package session

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"ockit/lib/jscompat"
	"ockit/lib/store"
)

// Session is the present conversation under a key. Only the holder of its [Store.Lock] may change it.
type Session struct {
	Key       string
	ID        string // another after each reset
	StartedMs int64
	// Summary stands for the messages up to Summarized, which stay in the transcript.
	Summary    string
	Summarized int64
	// Tokens is the size of the conversation as its model last counted it, or 0.
	Tokens int
	// Flushed says that the memory flush has run since the last compaction.
	Flushed bool
	// Binding is the id under which Backend, a program with sessions of its own, knows the conversation.
	Backend, Binding string
}

// New returns an empty session, which is not stored yet.
func New(key string) Session {
	return Session{Key: key, ID: uuid.NewString(), StartedMs: time.Now().UnixMilli()}
}

func (s *Session) fields() []any {
	return []any{&s.Key, &s.ID, &s.StartedMs, &s.Summary, &s.Summarized, &s.Tokens, &s.Flushed, &s.Backend, &s.Binding}
}

const columns = "key, id, started_ms, summary, summarized, tokens, flushed, backend, binding"

// Get returns the session under a key, if there is one.
func (s *Store) Get(ctx context.Context, key string) (_ Session, found bool, err error) {
	rows, err := Select(ctx, s, (*Session).fields, "SELECT "+columns+" FROM sessions WHERE key = ?", key)
	if len(rows) == 0 {
		return Session{}, false, err
	}
	return rows[0], true, nil
}

// Save is the [store.Change] that stores the session under its key. The transcript of one that it replaces is kept.
func (s *Session) Save(tx *sql.Tx) error {
	return store.Exec(`INSERT INTO sessions (`+columns+`) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE SET
		id = ?2, started_ms = ?3, summary = ?4, summarized = ?5, tokens = ?6, flushed = ?7, backend = ?8, binding = ?9`, s.fields()...)(tx)
}

// Append returns the change that adds a message to the transcript, and sets its Seq.
func (s *Session) Append(runID string, m *Message) store.Change {
	return func(tx *sql.Tx) error {
		body, err := jscompat.Stringify(m)
		if err != nil {
			return err
		}
		added, err := tx.Exec("INSERT INTO messages (session_id, run_id, body) VALUES (?, ?, ?)", s.ID, runID, string(body))
		if err == nil {
			m.Seq, err = added.LastInsertId()
		}
		return err
	}
}

// History returns the messages that the summary does not stand for, oldest first.
func (s *Store) History(ctx context.Context, of Session) ([]Message, error) {
	return s.messages(ctx, of.ID, of.Summarized, -1)
}

// Transcript returns the last messages of a session, summarized or not, oldest first.
func (s *Store) Transcript(ctx context.Context, of Session, limit int) ([]Message, error) {
	return s.messages(ctx, of.ID, 0, limit)
}

type messageRow struct {
	seq  int64
	body []byte
}

func (s *Store) messages(ctx context.Context, id string, after int64, limit int) ([]Message, error) {
	rows, err := Select(ctx, s, func(r *messageRow) []any { return []any{&r.seq, &r.body} },
		"SELECT seq, body FROM messages WHERE session_id = ? AND seq > ? ORDER BY seq DESC LIMIT ?", id, after, limit)
	if err != nil {
		return nil, err
	}
	slices.Reverse(rows)
	messages := make([]Message, len(rows))
	for i, row := range rows {
		if err := jscompat.Parse(row.body, &messages[i]); err != nil {
			return nil, fmt.Errorf("message %d of session %s is damaged: %w", row.seq, id, err)
		}
		messages[i].Seq = row.seq
	}
	return messages, nil
}
