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
		CREATE INDEX runs_by_end ON runs (ended_ms)`, `
		CREATE TABLE extensions (
			session_key TEXT NOT NULL,
			plugin      TEXT NOT NULL,
			state       TEXT NOT NULL,
			PRIMARY KEY (session_key, plugin)
		) STRICT;
		CREATE TABLE injections (
			seq         INTEGER PRIMARY KEY AUTOINCREMENT,
			session_key TEXT NOT NULL,
			plugin      TEXT NOT NULL,
			id          TEXT NOT NULL,
			expires_ms  INTEGER NOT NULL,
			body        TEXT NOT NULL,
			UNIQUE (session_key, plugin, id)
		) STRICT;
		CREATE INDEX injections_by_expiry ON injections (expires_ms);
		-- What plugins keep in a session ends with it, in the transaction that begins the next.
		CREATE TRIGGER session_reset AFTER UPDATE OF id ON sessions WHEN old.id != new.id BEGIN
			DELETE FROM extensions WHERE session_key = old.key;
			DELETE FROM injections WHERE session_key = old.key;
		END;
		CREATE TABLE routes (session_key TEXT PRIMARY KEY, route TEXT NOT NULL) STRICT;
		CREATE TRIGGER session_deleted AFTER DELETE ON sessions BEGIN
			DELETE FROM extensions WHERE session_key = old.key;
			DELETE FROM injections WHERE session_key = old.key;
			DELETE FROM routes WHERE session_key = old.key;
		END;
		CREATE TABLE bindings (conversation TEXT PRIMARY KEY, plugin TEXT NOT NULL, body TEXT NOT NULL) STRICT`,
	}
}
