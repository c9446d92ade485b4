package session

import "ockit/lib/store"

// schema is that of sessions.db. A package that keeps its own tables there adds a step at the end,
// and reaches them through [Store.DB].
func schema() store.Schema {
	return store.Schema{`
		CREATE TABLE sessions (
			key        TEXT PRIMARY KEY,
			id         TEXT NOT NULL,
			started_ms INTEGER NOT NULL,
			summary    TEXT NOT NULL DEFAULT '',
			summarized INTEGER NOT NULL DEFAULT 0,
			tokens     INTEGER NOT NULL DEFAULT 0,
			flushed    INTEGER NOT NULL DEFAULT 0,
			backend    TEXT NOT NULL DEFAULT '',
			binding    TEXT NOT NULL DEFAULT ''
		) STRICT;
		CREATE TABLE messages (
			seq        INTEGER PRIMARY KEY AUTOINCREMENT,
			session_id TEXT NOT NULL,
			run_id     TEXT NOT NULL,
			body       TEXT NOT NULL
		) STRICT;
		CREATE INDEX messages_by_session ON messages (session_id, seq);
		CREATE TABLE runs (
			id       TEXT NOT NULL UNIQUE,
			state    TEXT NOT NULL CHECK (state IN ('queued', 'started', 'ended')),
			request  TEXT NOT NULL,
			outcome  TEXT NOT NULL DEFAULT '',
			ended_ms INTEGER
		) STRICT;
		CREATE INDEX runs_by_end ON runs (ended_ms)`,
	}
}
