package sandbox_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/sandbox"
)

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	clitest.Must(t, err)
	t.Cleanup(func() {
		r.Close()
		w.Close()
	})
	return r, w
}

func TestMoreThanAPipeHolds(t *testing.T) {
	r, w := pipe(t)
	want := bytes.Repeat([]byte("0123456"), 1<<17)
	go func() {
		defer w.Close()
		if n, err := sandbox.Stream(w).Write(want); n != len(want) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
	}()
	if got, err := io.ReadAll(sandbox.Stream(r)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d of %d bytes: %v", len(got), len(want), err)
	}
}

func TestErrorsAreTheFiles(t *testing.T) {
	r, w := pipe(t)
	in, out := sandbox.Stream(r), sandbox.Stream(w)
	clitest.Must(t, r.SetReadDeadline(time.Now().Add(time.Millisecond)))
	if _, err := in.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past the deadline: %v", err)
	}
	clitest.Must(t, r.SetReadDeadline(time.Time{}))
	closed := make(chan error)
	go func() { closed <- r.Close() }()
	if _, err := in.Read(make([]byte, 1)); !errors.Is(err, os.ErrClosed) {
		t.Errorf("once closed: %v", err)
	}
	clitest.Must(t, <-closed)
	if _, err := out.Write([]byte("x")); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("with no reader: %v", err)
	}
}
