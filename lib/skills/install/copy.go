package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"ockit/lib/archive"
	"ockit/lib/safefs"
)

// copyFrom stages a copy of the folder at source, modes and links as they are, without the top-level
// names in skip. It has an archive's limits.
func (s *stage) copyFrom(ctx context.Context, source string, links safefs.Links, skip ...string) error {
	dir, err := s.ws.Jail.OpenDir(source, links)
	if err != nil {
		return err
	}
	defer dir.Close()
	return s.build(func(dest *os.Root) error {
		return (&copier{ctx: ctx, stage: s.dir.Info}).folder(dir, dest, skip)
	})
}

type copier struct {
	ctx     context.Context
	stage   safefs.Info
	entries int
	bytes   int64
}

func (c *copier) folder(from *safefs.Dir, to *os.Root, skip []string) error {
	if from.Info.SameFile(c.stage) {
		return errors.New("the folder to install holds the workspace itself")
	}
	entries, err := from.ReadDir(-1)
	if c.entries += len(entries); c.entries > archive.MaxEntries {
		return fmt.Errorf("%s takes the skill past the limit of %d entries", from.Name(), archive.MaxEntries)
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case err != nil || c.ctx.Err() != nil || slices.Contains(skip, name):
		case entry.IsDir():
			err = c.subfolder(from, to, name)
		case entry.Type() == fs.ModeSymlink:
			var target string
			if target, err = os.Readlink(from.Path(name)); err == nil {
				err = to.Symlink(target, name)
			}
		default:
			err = c.file(from, to, name)
		}
	}
	return cmp.Or(err, context.Cause(c.ctx))
}

func (c *copier) subfolder(from *safefs.Dir, to *os.Root, name string) error {
	source, err := from.OpenDir(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := to.Mkdir(name, 0o700); err != nil {
		return err
	}
	dest, err := to.OpenRoot(name)
	if err != nil {
		return err
	}
	defer dest.Close()
	if err := c.folder(source, dest, nil); err != nil {
		return err
	}
	return to.Chmod(name, fs.FileMode(source.Info.Mode).Perm())
}

func (c *copier) file(from *safefs.Dir, to *os.Root, name string) error {
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if c.bytes += source.Info.Size; c.bytes > archive.MaxBytes {
		return fmt.Errorf("%s takes the skill past the limit of %d MiB", source.Name(), archive.MaxBytes>>20)
	}
	dest, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(dest, io.LimitReader(source.File, source.Info.Size))
	return errors.Join(err, dest.Chmod(fs.FileMode(source.Info.Mode).Perm()), dest.Close())
}

// checkLinks fails if a link in the tree below root may lead out of it.
func checkLinks(root *os.Root) error {
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		target, err := root.Readlink(name)
		if err == nil && !archive.LinkStays(name, target) {
			err = fmt.Errorf("%q is a link to %q, which may lead outside the skill", name, target)
		}
		return err
	})
}

// flush writes the files below root to the disk, so that a power cut after the rename leaves none empty.
func flush(root *os.Root) error {
	names := make(chan string)
	failures := make([]error, 16) // the disk serves requests that wait together in one pass
	var group sync.WaitGroup
	for i := range failures {
		group.Go(func() {
			for name := range names {
				if f, err := root.Open(name); err == nil { // a file that we may not read goes without
					failures[i] = cmp.Or(failures[i], f.Sync())
					f.Close()
				}
			}
		})
	}
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names <- name
		}
		return err
	})
	close(names)
	group.Wait()
	return cmp.Or(err, cmp.Or(failures...))
}
