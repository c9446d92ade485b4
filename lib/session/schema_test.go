package session

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/store"
)

// build opens and closes the database of a state folder as a release with that schema would.
func build(t *testing.T, state string, steps store.Schema) (path string) {
	path = state + "/sessions/sessions.db"
	db, err := store.Open(t.Context(), path, steps)
	clitest.Must(t, err)
	clitest.Must(t, db.Close())
	return path
}

func TestFirstVersionIsMigrated(t *testing.T) {
	dump, err := os.ReadFile("testdata/version1.sql")
	clitest.Must(t, err)
	state := t.TempDir()
	build(t, state, store.Schema{string(dump)})
	s := NewStore(state)
	defer s.Close()
	found, _, err := s.Get(t.Context(), "agent:main:main")
	clitest.Must(t, err)
	history, err := s.History(t.Context(), found)
	clitest.Must(t, err)
	run, _, err := s.FindRun(t.Context(), "r3")
	clitest.Must(t, err)
	version, err := Select(t.Context(), s, store.Column[int], "PRAGMA user_version")
	clitest.Must(t, err)
	if found.Summary != "the gist" || len(history) != 1 || history[0].Text() != "new" || run.State != Queued || version[0] != len(schema()) {
		t.Errorf("got %+v, %+v, %+v at version %d", found, history, run, version)
	}
}

func TestNewerSchemaIsRefusedUntouched(t *testing.T) {
	state := t.TempDir()
	path := build(t, state, append(schema(), "CREATE TABLE later (x)"))
	before, err := os.ReadFile(path)
	clitest.Must(t, err)
	s := NewStore(state)
	_, locking := s.Lock(t.Context(), "key")
	for _, err := range []error{locking, s.Admit(t.Context(), "r", []byte("{}")), s.Write(t.Context(), new(New("key")).Save)} {
		if !errors.Is(err, store.ErrNewer) {
			t.Errorf("got %v", err)
		}
	}
	clitest.Must(t, s.Close())
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
}
