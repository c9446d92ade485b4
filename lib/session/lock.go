package session

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
)

// lockPoll is how often a waiter asks again, since a blocking flock cannot be cancelled.
const lockPoll = 25 * time.Millisecond

// Lock waits until no process has a turn in a session, and keeps others out until unlock or its own death.
// Waiters are served in no order.
func (s *Store) Lock(ctx context.Context, key string) (unlock func(), err error) {
	if _, err := s.DB(ctx); err != nil { // which makes the folder, or finds that it is not for us to touch
		return nil, err
	}
	path := filepath.Join(s.dir, jscompat.Hash([]byte(key))[:32]+".lock")
	for {
		f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return nil, err
		}
		if err = hold(f); err == nil {
			return func() {
				_ = os.Remove(path) // one that stays is used again
				f.Close()
			}, nil
		}
		f.Close()
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, &os.PathError{Op: "lock", Path: path, Err: err}
		}
		if !interrupt.Sleep(ctx, lockPoll) {
			return nil, context.Cause(ctx)
		}
	}
}

// hold locks f, unless another holds it, or has just removed it.
func hold(f *os.File) error {
	if err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	var info unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &info); err != nil || info.Nlink > 0 {
		return err
	}
	return unix.EWOULDBLOCK
}
