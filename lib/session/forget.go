package session

import (
	"context"
	"time"

	"ockit/lib/store"
)

// idleSessions selects by a pattern of keys and a time. A durable run that has not ended keeps its session.
const idleSessions = `SELECT id FROM sessions s WHERE key GLOB ?1 AND started_ms < ?2 AND NOT EXISTS (
	SELECT 1 FROM messages m LEFT JOIN runs r ON r.id = m.run_id
	WHERE m.session_id = s.id AND (m.body ->> 'timestamp' >= ?2 OR r.state != 'ended'))`

// Forget deletes, with their transcripts, the sessions that have been idle since a moment and whose keys match
// a pattern of SQLite's GLOB.
func (s *Store) Forget(ctx context.Context, pattern string, since time.Time) error {
	return s.Write(ctx,
		store.Exec(`DELETE FROM messages WHERE session_id IN (`+idleSessions+`)`, pattern, since.UnixMilli()),
		store.Exec(`DELETE FROM sessions WHERE id IN (`+idleSessions+`)`, pattern, since.UnixMilli()))
}
