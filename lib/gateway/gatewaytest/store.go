package gatewaytest

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/store"
)

// RefusesNewerStore checks that a database of a later release, at a path below Root, stops the start and stays as it is.
func RefusesNewerStore(t *testing.T, dbFile string) {
	t.Helper()
	g := New(t, nil)
	db, err := store.Open(context.Background(), g.Root+dbFile, slices.Repeat(store.Schema{"SELECT 1"}, 99))
	clitest.Must(t, err)
	clitest.Must(t, db.Close())
	before, _ := os.ReadFile(g.Root + dbFile)
	status, output := g.Run("serve", "--workspace", "ws", "--port", "0")
	if after, _ := os.ReadFile(g.Root + dbFile); status != 1 || !strings.Contains(output, "newer ockit") || !bytes.Equal(before, after) {
		t.Errorf("%d %s", status, output)
	}
}
