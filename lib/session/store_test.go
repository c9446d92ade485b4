package session_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/session"
)

func TestLockAdmitsOneStoreAtATime(t *testing.T) {
	state := t.TempDir()
	var inside atomic.Int32
	var stores sync.WaitGroup
	for range 4 {
		stores.Go(func() {
			s := session.NewStore(state)
			defer s.Close()
			for range 10 {
				unlock, err := s.Lock(t.Context(), "key")
				if err != nil || inside.Add(1) != 1 {
					t.Errorf("two hold the lock, or else: %v", err)
					return
				}
				time.Sleep(time.Millisecond)
				inside.Add(-1)
				unlock()
			}
		})
	}
	stores.Wait()
	if left, _ := filepath.Glob(state + "/sessions/*.lock"); left != nil {
		t.Errorf("left behind: %v", left)
	}
}

func TestWaitForALockCanBeCancelled(t *testing.T) {
	s := session.NewStore(t.TempDir())
	defer s.Close()
	unlock, err := s.Lock(t.Context(), "key")
	clitest.Must(t, err)
	defer unlock()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := s.Lock(ctx, "key"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestStartOpensTheDatabaseOnlyForOpenRuns(t *testing.T) {
	state := t.TempDir()
	s := session.NewStore(state)
	clitest.Must(t, errors.Join(s.Admit(t.Context(), "r", []byte("{}")), s.Close()))

	s = session.NewStore(state)
	if open, err := s.OpenRuns(t.Context()); len(open) != 1 {
		t.Fatalf("got %v, %v", open, err)
	}
	clitest.Must(t, errors.Join(s.EndRun(t.Context(), "r", []byte("{}")), s.Close()))

	s = session.NewStore(state)
	defer s.Close()
	_, err := s.OpenRuns(t.Context())
	if logs, _ := filepath.Glob(state + "/sessions/*-wal"); err != nil || logs != nil {
		t.Errorf("the database was opened: %v, %v", logs, err)
	}
}
