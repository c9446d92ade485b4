package proc_test

import (
	"bytes"
	"testing"

	"ockit/lib/proc"
)

func TestFeed(t *testing.T) {
	input := bytes.Repeat([]byte("0123456789"), 100_000) // far more than a pipe holds
	for line, want := range map[string][]byte{"cat": input, "echo unread": []byte("unread\n")} {
		var out bytes.Buffer
		result, err := proc.Feed(t.Context(), proc.Command{Argv: []string{"/bin/sh", "-c", line}}, input, &out)
		if err != nil || !result.Exit.Success() || !bytes.Equal(out.Bytes(), want) {
			t.Errorf("%s: exit %v, error %v, %d bytes of output", line, result.Exit, err, out.Len())
		}
	}
}
