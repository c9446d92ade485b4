package store_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/store"
)

var schema = store.Schema{
	`CREATE TABLE t (n INTEGER)`,
	`ALTER TABLE t ADD COLUMN pad BLOB`,
}

// TestMain lets the test binary be a writer in another process. It prints a line after each commit of two rows,
// and reads one before the next.
func TestMain(m *testing.M) {
	path := os.Getenv("STORE_TEST_WRITER")
	if path == "" {
		os.Exit(m.Run())
	}
	db, err := store.Open(context.Background(), path, schema)
	for err == nil {
		err = change(db, `INSERT INTO t SELECT count(*), randomblob(9000) FROM t; INSERT INTO t SELECT count(*), NULL FROM t`)
		if err == nil {
			fmt.Println("committed")
			_, err = fmt.Scanln(new(string))
		}
	}
	log.Fatal(err)
}

func change(db *store.DB, statements string) error {
	return db.Write(context.Background(), func(tx *sql.Tx) error {
		_, err := tx.Exec(statements)
		return err
	})
}

func open(t *testing.T, path string, schema store.Schema) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), path, schema)
	clitest.Must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func column[T any](t *testing.T, db *store.DB, query string) []T {
	t.Helper()
	values, err := store.Select(t.Context(), db, store.Column[T], query)
	clitest.Must(t, err)
	return values
}

func writer(t *testing.T, path string) *clitest.Child {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), "STORE_TEST_WRITER="+path)
	return clitest.Start(t, cmd)
}

func TestUpgradeKeepsRows(t *testing.T) {
	path := t.TempDir() + "/new folder?mode=ro#%41/db"
	clitest.Must(t, change(open(t, path, schema[:1]), `INSERT INTO t VALUES (7)`))
	if _, err := store.Open(t.Context(), path, store.Schema{schema[0], schema[1], "nonsense"}); err == nil {
		t.Error("a bad step was accepted")
	}
	if got := column[int](t, open(t, path, schema), `SELECT n FROM t WHERE pad IS NULL`); !slices.Equal(got, []int{7}) {
		t.Errorf("got %v", got)
	}
	for _, file := range []string{filepath.Dir(path), path, path + "-wal"} {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s is not private: %v", file, err)
		}
	}
}

func TestNewerSchemaIsNotTouched(t *testing.T) {
	dir := clitest.Tree(t, nil)
	old := open(t, dir+"/live", schema[:1])
	open(t, dir+"/live", schema)
	if err := change(old, `INSERT INTO t (n) VALUES (1)`); !errors.Is(err, store.ErrNewer) {
		t.Errorf("a write after another process's upgrade: %v", err)
	}

	newer := writer(t, dir+"/db")
	newer.Expect("committed")
	clitest.Must(t, newer.Cmd.Process.Kill()) // so that its log remains
	newer.Wait()
	before := clitest.Read(t, dir)
	if _, err := store.Open(t.Context(), dir+"/db", schema[:1]); !errors.Is(err, store.ErrNewer) {
		t.Errorf("got %v", err)
	}
	if after := clitest.Read(t, dir); before["db-wal"] == "" || after["db"] != before["db"] || after["db-wal"] != before["db-wal"] {
		t.Error("the files changed")
	}
}

func TestRivalsAndKills(t *testing.T) {
	path := t.TempDir() + "/db"
	const writers, commits = 4, 10
	var children []*clitest.Child
	for range writers {
		child := writer(t, path)
		child.Send(strings.Repeat("more\n", 200) + "more")
		children = append(children, child)
	}
	for _, child := range children {
		child.Expect(slices.Repeat([]string{"committed"}, commits)...)
		clitest.Must(t, child.Cmd.Process.Kill())
		child.Wait()
	}
	db := open(t, path, schema)
	rows := column[int](t, db, `SELECT n FROM t ORDER BY rowid`)
	if len(rows) < 2*writers*commits || len(rows)%2 != 0 || rows[len(rows)-1] != len(rows)-1 {
		t.Errorf("transactions were lost, torn or interleaved: %v", rows)
	}
	if got := column[string](t, db, `PRAGMA integrity_check`); got[0] != "ok" {
		t.Error(got)
	}
}

func TestDamaged(t *testing.T) {
	path := clitest.Tree(t, clitest.Files{"db": strings.Repeat("not a database ", 100)}) + "/db"
	if _, err := store.Open(t.Context(), path, schema); !store.Damaged(err) {
		t.Fatalf("got %v", err)
	}
	clitest.Must(t, store.Remove(path))
	if err := change(open(t, path, schema), "nonsense"); err == nil || store.Damaged(err) {
		t.Errorf("got %v", err)
	}
}
