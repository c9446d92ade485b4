package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// maxJournalBytes leaves room for a lock entry with the largest verification report.
const maxJournalBytes = 32 << 20

// journal describes a change that may have been cut short.
type journal struct {
	Version int    `json:"version"`
	Slug    string `json:"slug"`
	// Inode is that of the skill's folder once the change has happened; 0 stands for no folder.
	Inode uint64 `json:"inode,string"`
	// Track says that the slug's lock entry must then be Entry, or be dropped if that is nil.
	Track bool             `json:"track"`
	Entry *jscompat.Object `json:"entry,omitzero"`
}

// A guard judges the skill in dir, which a change is about to destroy. A nil guard accepts any.
type guard func(dir string) error

func (g guard) check(dir string) error {
	if g == nil {
		return nil
	}
	return g(dir)
}

// commit puts the staged skill in the slug's folder, or with nothing staged removes that folder, and then
// updates the lock file. If a step fails, those before it are undone.
func (s *stage) commit(ctx context.Context, j journal, old guard) error {
	target, err := s.ws.InstallDir(j.Slug)
	if err != nil {
		return err
	}
	j.Version, j.Inode = 1, inode(s.dir, newName)
	if j.Inode != 0 {
		if err := s.build(flush); err != nil {
			return err
		}
	}
	skills, err := lockSkills(s.ws)
	if err != nil {
		return err
	}
	defer skills.Close()
	m := move{stage: s.dir, skills: skills, name: filepath.Base(target), installs: j.Inode != 0}
	if err := m.prepare(old); err != nil {
		return err
	}
	data, err := jscompat.Stringify(j)
	if err != nil {
		return err
	}
	if err := s.dir.WriteFile(journalName, bytes.NewReader(data), safefs.WriteOptions{}); err != nil {
		return err
	}
	if err = context.Cause(ctx); err == nil {
		err = m.do(old)
	}
	if err == nil && j.Track {
		err = s.ws.Track(j.Slug, j.Entry)
	}
	if err != nil && !committed(err) {
		err = errors.Join(err, m.undo())
	}
	_ = s.dir.Remove(journalName) // one that stays describes what is so
	return err
}

// committed reports whether err came after the lock file was replaced.
func committed(err error) bool {
	publish, ok := errors.AsType[*safefs.PublishError](err)
	return ok && publish.Committed
}

// recover brings the lock file in line with the folder of a change whose process was killed.
func (s *stage) recover(skills *safefs.Dir) error {
	data, err := s.ws.Jail.ReadFile(s.dir.Path(journalName), safefs.NoFollow, maxJournalBytes)
	if safefs.Missing(err) { // it had not begun, or was finished
		return nil
	}
	var j journal
	if err == nil {
		err = jscompat.Parse(data, &j)
	}
	if err == nil && j.Version != 1 {
		err = fmt.Errorf("version %d needs a later release", j.Version)
	}
	var target string
	if err == nil {
		target, err = s.ws.InstallDir(j.Slug)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.dir.Path(journalName), err)
	}
	name := filepath.Base(target)
	switch now := inode(skills, name); {
	case now == j.Inode && j.Track:
		return s.ws.Track(j.Slug, j.Entry)
	case now == 0 && j.Inode != 0 && inode(s.dir, oldName) != 0: // between the two renames that stand in for a swap
		return s.dir.Rename(oldName, skills, name)
	}
	return nil
}

// inode returns the inode of an entry, or 0 if there is none.
func inode(dir *safefs.Dir, name string) uint64 {
	if info, err := dir.Lstat(name); err == nil {
		return info.Ino
	}
	return 0
}

// move is the renames of one commit, made under the lock of the skills folder.
type move struct {
	stage, skills *safefs.Dir
	name          string // of the skill's folder
	installs      bool   // a new skill is staged
	occupied      bool   // an old one is in its place
	inverse       []func() error
}

// prepare judges the old skill where it is, so that a refusal disturbs nothing.
func (m *move) prepare(old guard) error {
	info, err := m.skills.Lstat(m.name)
	switch {
	case safefs.Missing(err):
		return nil
	case err != nil:
		return err
	case m.installs && !info.IsDir():
		return fmt.Errorf("%s is a link or a file, not a skill's own folder", m.skills.Path(m.name))
	}
	m.occupied = true
	return old.check(m.skills.Path(m.name))
}

// do makes the renames. It judges the old skill again once no editor can reach it by its name.
func (m *move) do(old guard) error {
	if m.installs && m.occupied {
		swap := func() error { return exchange(int(m.stage.Fd()), newName, int(m.skills.Fd()), m.name) }
		if swap() == nil { // NFS and FAT cannot; any other failure recurs below
			m.inverse = append(m.inverse, swap)
			_ = m.skills.Sync() // where the file system can
			return old.check(m.stage.Path(newName))
		}
	}
	if m.occupied {
		if err := m.rename(m.skills, m.name, m.stage, oldName); err != nil {
			return err
		}
		if err := old.check(m.stage.Path(oldName)); err != nil {
			return err
		}
	}
	if m.installs {
		return m.rename(m.stage, newName, m.skills, m.name)
	}
	return nil
}

func (m *move) rename(from *safefs.Dir, name string, to *safefs.Dir, toName string) error {
	if err := from.Rename(name, to, toName); err != nil && !committed(err) {
		return err
	}
	m.inverse = append(m.inverse, func() error { return to.Rename(toName, from, name) })
	return nil
}

// undo takes the renames back. If it cannot, the stage gets a name under which nobody deletes it.
func (m *move) undo() error {
	for _, step := range slices.Backward(m.inverse) {
		if err := step(); err != nil {
			name := filepath.Base(m.stage.Name())
			kept := ".ockit-kept-" + strings.TrimPrefix(name, stagePrefix)
			_ = m.skills.Rename(name, m.skills, kept) // nothing more can be done
			return fmt.Errorf("the old skill could not be put back, and is in %s: %w", m.skills.Path(kept), err)
		}
	}
	return nil
}
