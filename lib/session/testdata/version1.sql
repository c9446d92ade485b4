-- A database of schema version 1, which every later release must go on reading.
CREATE TABLE sessions (
	key TEXT PRIMARY KEY, id TEXT NOT NULL, started_ms INTEGER NOT NULL, summary TEXT NOT NULL DEFAULT '',
	summarized INTEGER NOT NULL DEFAULT 0, tokens INTEGER NOT NULL DEFAULT 0, flushed INTEGER NOT NULL DEFAULT 0,
	backend TEXT NOT NULL DEFAULT '', binding TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE TABLE messages (seq INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL, run_id TEXT NOT NULL, body TEXT NOT NULL) STRICT;
CREATE INDEX messages_by_session ON messages (session_id, seq);
CREATE TABLE runs (
	id TEXT NOT NULL UNIQUE, state TEXT NOT NULL CHECK (state IN ('queued', 'started', 'ended')), request TEXT NOT NULL,
	outcome TEXT NOT NULL DEFAULT '', ended_ms INTEGER
) STRICT;
CREATE INDEX runs_by_end ON runs (ended_ms);

INSERT INTO sessions VALUES ('agent:main:main', 's1', 1, 'the gist', 1, 0, 0, '', '');
INSERT INTO messages VALUES
	(1, 's1', 'r1', '{"role":"user","content":[{"type":"text","text":"old"}],"timestamp":1}'),
	(2, 's1', 'r2', '{"role":"user","content":[{"type":"text","text":"new"}],"timestamp":2}');
INSERT INTO runs (id, state, request) VALUES ('r3', 'queued', '{"message":"waiting"}')
