package safefs_test

import (
	"os"
	"testing"

	"ockit/lib/safefs"
)

func TestScratchHasNoName(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	file, err := safefs.Scratch()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	_, err = file.WriteString("text")
	if left, _ := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("write: %v; in the folder: %v", err, left)
	}
}
