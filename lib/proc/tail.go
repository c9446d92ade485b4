package proc

import (
	"io"
	"strings"
	"sync"
)

// TailBytes is how much of a child's output is kept for diagnostics.
const TailBytes = 32 << 10

// tail remembers the end of a stream.
type tail struct {
	copy io.Writer // gets everything, if set

	mu   sync.Mutex
	kept []byte
}

// drain reads r to its end. A failing copy must not stop it, or the child would block.
func (t *tail) drain(r io.Reader) {
	buf := make([]byte, 4<<10)
	for {
		n, err := r.Read(buf)
		if err != nil {
			return
		}
		t.mu.Lock()
		if t.kept = append(t.kept, buf[:n]...); len(t.kept) > 2*TailBytes {
			t.kept = append(t.kept[:0], t.kept[len(t.kept)-TailBytes:]...)
		}
		t.mu.Unlock()
		if t.copy != nil {
			_, _ = t.copy.Write(buf[:n])
		}
	}
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.kept[max(0, len(t.kept)-TailBytes):]), "\uFFFD"))
}
