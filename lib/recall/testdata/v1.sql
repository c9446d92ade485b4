-- An index of schema version 1, for a MEMORY.md that holds "apple".
CREATE TABLE notes (path TEXT PRIMARY KEY, hash TEXT NOT NULL, problem TEXT) WITHOUT ROWID;
CREATE INDEX notes_with_problems ON notes (path, problem) WHERE problem IS NOT NULL;
CREATE TABLE chunks (
	id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, line INTEGER NOT NULL,
	hash BLOB NOT NULL, headings TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX chunks_by_path ON chunks (path);
CREATE INDEX chunks_by_hash ON chunks (hash);
CREATE VIRTUAL TABLE words USING fts5 (
	title, body, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE vectors (id INTEGER PRIMARY KEY, model TEXT NOT NULL, hash BLOB NOT NULL, vector BLOB NOT NULL, UNIQUE (model, hash));
INSERT INTO notes VALUES ('MEMORY.md', '3a7bd3e2360a3d29eea436fcfb7e44c735d117c42d1c1835420b6b9942dd4f1b', NULL);
INSERT INTO chunks VALUES (1, 'MEMORY.md', 1, x'3a7bd3e2360a3d29eea436fcfb7e44c7', '', 'apple');
INSERT INTO words (rowid, title, body) VALUES (1, 'MEMORY', 'apple')
