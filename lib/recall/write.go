package recall

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"strings"

	"ockit/lib/recall/text"
	"ockit/lib/store"
)

// writer changes the index within one transaction. After a failure it does nothing.
type writer struct {
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	err        error
}

func write(ctx context.Context, db *store.DB, change func(*writer) error) error {
	return db.Write(ctx, func(tx *sql.Tx) error {
		w := &writer{tx: tx, statements: map[string]*sql.Stmt{}}
		err := change(w)
		return cmp.Or(err, w.err)
	})
}

// exec runs a statement, and returns how many rows it changed. The transaction's context is enough to end it,
// and one of its own would cost a goroutine each time.
func (w *writer) exec(query string, args ...any) (changed int64) {
	if w.err == nil && w.statements[query] == nil {
		w.statements[query], w.err = w.tx.Prepare(query)
	}
	if w.err != nil {
		return 0
	}
	var result sql.Result
	if result, w.err = w.statements[query].Exec(args...); w.err == nil {
		changed, w.err = result.RowsAffected()
	}
	return changed
}

// replace puts n in the place of what the index has for its path.
func (w *writer) replace(n note) {
	if w.exec(`DELETE FROM notes WHERE path = ?`, n.path) > 0 {
		w.exec(`DELETE FROM words WHERE rowid IN (SELECT id FROM chunks WHERE path = ?)`, n.path)
		w.exec(`DELETE FROM chunks WHERE path = ?`, n.path)
	}
	if n.gone {
		return
	}
	w.exec(`INSERT INTO notes VALUES (?, ?, nullif(?, ''))`, n.path, n.hash, n.problem)
	name := strings.TrimSuffix(strings.TrimPrefix(n.path, "memory/"), ".md")
	for _, c := range n.chunks {
		hash := sha256.Sum256([]byte(embeddable(c)))
		w.exec(`INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?)`, n.path, c.Line, hash[:16], c.Headings, c.Text)
		w.exec(`INSERT INTO words (rowid, title, body) VALUES (last_insert_rowid(), ?, ?)`,
			text.Indexable(name+"\n"+c.Headings), text.Indexable(c.Text))
	}
}

// compact merges the segments that many transactions have left, each of which a search would have to read.
func (w *writer) compact() error {
	w.exec(`INSERT INTO words (words) VALUES ('optimize')`)
	return nil
}
