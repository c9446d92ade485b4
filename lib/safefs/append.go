package safefs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"ockit/lib/interrupt"
)

// pageSize is the smallest page of any platform. The kernel finishes a write within one page even when
// the writer is killed or the disk fills.
const pageSize = 4096

// AppendLines adds text to the file name, all of it or none, and makes the file if need be. The text
// starts on a line of its own. A file with other hard links is refused. opts.Check runs under the lock
// before anything is read. The folder stays locked until Close.
func (d *Dir) AppendLines(name string, text []byte, opts WriteOptions) error {
	if err := d.Lock(); err != nil {
		return err
	}
	if opts.Check != nil {
		if err := opts.Check(); err != nil {
			return err
		}
		opts.Check = nil
	}
	f, err := d.OpenFile(name, os.O_RDWR|os.O_APPEND)
	if errors.Is(err, fs.ErrNotExist) {
		opts.Exclusive = true
		return d.WriteFile(name, bytes.NewReader(text), opts)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if f.Info.Links > 1 {
		return pathError("append", f.Name(), ErrLinked)
	}
	if len(text) > 0 && f.Info.Size > 0 {
		var last [1]byte
		if _, err := f.ReadAt(last[:], f.Info.Size-1); err != nil {
			return err
		}
		if last[0] != '\n' {
			text = append([]byte{'\n'}, text...)
		}
	}
	if f.Info.Size%pageSize+int64(len(text)) <= pageSize {
		return appendInPlace(f, text, opts)
	}
	return d.appendByCopy(name, f, text, opts)
}

func appendInPlace(f *File, text []byte, opts WriteOptions) error {
	if opts.ResetPerm {
		if err := f.Chmod(opts.perm()); err != nil {
			return err
		}
	}
	if _, err := f.Write(text); err != nil {
		return err
	}
	return f.Sync()
}

// appendByCopy replaces old with a longer copy. What a program that takes no lock, such as the shell's >>,
// adds to old meanwhile is carried over.
func (d *Dir) appendByCopy(name string, old *File, text []byte, opts WriteOptions) error {
	release := func() {}
	defer func() { release() }()
	opts.Check = func() error {
		_, release = interrupt.Hold() // from the replacement to the end of the carrying over
		return nil
	}
	content := io.MultiReader(io.LimitReader(old.File, old.Info.Size), bytes.NewReader(text))
	if err := d.WriteFile(name, content, opts); err != nil {
		return err
	}
	late, err := io.ReadAll(old)
	if err != nil || len(late) == 0 {
		return err
	}
	f, err := d.OpenFile(name, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	defer f.Close()
	return appendInPlace(f, late, opts)
}
