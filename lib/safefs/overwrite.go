package safefs

import (
	"errors"
	"io"
	"os"

	"ockit/lib/interrupt"
)

// Overwrite rewrites an existing file in place, for a folder that refuses WriteFile. It is not atomic:
// a signal waits for it and a failure is undone, but a reader or a crash may meet a mixture.
// check runs first, under the lock. The folder stays locked until Close.
func (d *Dir) Overwrite(name string, content []byte, check func() error) error {
	if err := d.Lock(); err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	f, err := d.OpenFile(name, os.O_RDWR)
	if err != nil {
		return err
	}
	defer f.Close()
	old, err := io.ReadAll(f)
	if err != nil {
		return err
	}
	_, release := interrupt.Hold()
	defer release()
	if err = f.fill(content); err == nil {
		return nil
	}
	if undoErr := f.fill(old); undoErr != nil {
		return &PublishError{Err: errors.Join(err, undoErr)}
	}
	return err
}

func (f *File) fill(content []byte) error {
	if _, err := f.WriteAt(content, 0); err != nil {
		return err
	}
	if err := f.Truncate(int64(len(content))); err != nil {
		return err
	}
	return f.Sync()
}
