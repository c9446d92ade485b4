package files

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"ockit/lib/safefs"
)

// Destination is the params that file.write and file.create share.
type Destination struct {
	Target
	CreateParents  bool   `json:"createParents"`
	ExpectedSHA256 string `json:"expectedSha256"` // of the new content
}

// place is where a write goes.
type place struct {
	jail     *safefs.Jail
	path     string       // real
	existing *safefs.Info // what is there now, if anything
	binding  Binding
}

// survey finds the place of a write and holds it to the Gateway's binding. It changes nothing.
func (s Service) survey(d Destination) (*place, error) {
	if s.ReadOnly {
		return nil, refuse("PERMISSION_DENIED", "this node runs with --read-only")
	}
	path, err := locate(s.Writable, d.Target)
	if err != nil {
		return nil, err
	}
	p := &place{jail: s.Writable, path: path}
	if info, err := safefs.Lstat(path); err == nil {
		p.existing = &info
	} else if errors.Is(err, syscall.ENOTDIR) {
		return nil, refuse("PARENT_NOT_FOUND", "a file stands in the way of %s", path)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, writeError(err)
	}
	if err := p.bind(); err != nil {
		return nil, writeError(err)
	}
	if parent := filepath.Dir(path); p.binding.AnchorPath != parent && !d.CreateParents {
		return nil, refuse("PARENT_NOT_FOUND", "the folder %s does not exist", parent)
	}
	if d.ExpectedBinding != nil && !p.honours(*d.ExpectedBinding) {
		return nil, changed(path)
	}
	return p, nil
}

func (p *place) bind() error {
	anchor := filepath.Dir(p.path)
	info, err := safefs.Lstat(anchor)
	for errors.Is(err, fs.ErrNotExist) {
		anchor = filepath.Dir(anchor)
		info, err = safefs.Lstat(anchor)
	}
	p.binding = Binding{Kind: "write", AnchorPath: anchor}
	p.binding.AnchorDevice, p.binding.AnchorInode = identity(info)
	if p.existing != nil {
		p.binding.TargetDevice, p.binding.TargetInode = identity(*p.existing)
	}
	return err
}

// honours reports whether the folder and the file that were authorized are still there. Another write
// may have made the folders in between meanwhile, so the anchor need no longer be the nearest.
func (p *place) honours(b Binding) bool {
	if b.Kind != "write" || !safefs.Within(b.AnchorPath, filepath.Dir(p.path)) {
		return false
	}
	anchor, err := safefs.Lstat(b.AnchorPath)
	device, inode := identity(anchor)
	sameTarget := b.TargetInode == "" || b.TargetDevice == p.binding.TargetDevice && b.TargetInode == p.binding.TargetInode
	return err == nil && device == b.AnchorDevice && inode == b.AnchorInode && sameTarget
}

func (p *place) preflight() Found { return Found{true, p.path, p.binding} }

// publish gives the place its content, whole or not at all. It replaces only the file old, and with
// nil nothing: whatever else is there is EEXIST.
func (p *place) publish(content io.Reader, old *safefs.Info) (Found, error) {
	folder, name := safefs.Split(p.path)
	dir, err := p.jail.MkdirAll(folder, safefs.NoFollow, 0o777)
	if err != nil {
		return Found{}, err
	}
	defer dir.Close()
	err = dir.WriteFile(name, content, safefs.WriteOptions{Exclusive: old == nil, Check: func() error {
		if err := pinned(dir.File, folder); err != nil || old == nil {
			return err
		}
		// Opening for writing also keeps a rename from getting round a file's read-only mode.
		f, err := dir.OpenFile(name, os.O_WRONLY)
		if safefs.Missing(err) {
			return changed(p.path)
		} else if err != nil {
			return err
		}
		defer f.Close()
		if !f.Info.SameFile(*old) {
			return changed(p.path)
		}
		return nil
	}})
	info, statErr := dir.Lstat(name)
	if err == nil {
		err = statErr
	}
	return found(p.path, info), err
}
