package tools

import (
	"strings"
	"testing"
)

func TestRecentKeepsTheLastInOrder(t *testing.T) {
	var r Recent
	for n := range int64(3 * maxRecent) {
		kept := r.After(0)
		for i, record := range kept {
			if record.Seq != n-int64(len(kept)-1-i) || len(record.Tool) != maxLabel {
				t.Fatalf("after %d calls, record %d is %+v", n, i, record)
			}
		}
		if int64(len(kept)) != min(n, maxRecent) {
			t.Fatalf("after %d calls, %d are kept", n, len(kept))
		}
		r.add(Record{Tool: strings.Repeat("x", 1000)})
	}
}
