// Package install puts skills into a workspace and takes them out again, for OpenClaw's wire and for people.
//
// A new skill is built in a stage, a hidden folder beside the skills, and swapped in with one rename. A journal
// in the stage says what the lock file must then hold, so that the next run can finish or forget the work of
// one that was killed.
package install

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"ockit/lib/clawhub"
	"ockit/lib/safefs"
)

const stagePrefix = ".ockit-install-"

// What a stage holds.
const (
	newName     = "new"
	oldName     = "old"
	journalName = "journal.json"
)

// stage is the private folder of one change. Its lock tells other processes that the owner is alive.
type stage struct {
	ws         clawhub.Workspace
	dir        *safefs.Dir
	madeSkills bool // the workspace had no skills folder before
}

// newStage makes an empty stage. The caller holds off signals until it has closed it.
func newStage(ws clawhub.Workspace) (*stage, error) {
	s := &stage{ws: ws, madeSkills: !ws.Exists(ws.SkillsDir())}
	skills, err := lockSkills(ws)
	if err != nil {
		return nil, err
	}
	defer skills.Close()
	if s.dir, err = ws.Jail.MkdirAll(skills.Path(stagePrefix+rand.Text()), safefs.NoFollow, 0o700); err != nil {
		return nil, err
	}
	if err := s.dir.Lock(); err != nil {
		s.discard(skills)
		return nil, err
	}
	return s, nil
}

// newDir returns the path of the folder that the new skill is built in.
func (s *stage) newDir() string { return s.dir.Path(newName) }

// build makes that folder and lets fill write in it.
func (s *stage) build(fill func(*os.Root) error) error {
	dir, err := s.ws.Jail.MkdirAll(s.newDir(), safefs.NoFollow, 0o777)
	if err != nil {
		return err
	}
	defer dir.Close()
	return inRoot(dir, fill)
}

// close deletes the stage with whatever it holds, and the skills folder if only the stage needed it.
func (s *stage) close() {
	skills, err := s.ws.Jail.OpenDir(s.ws.SkillsDir(), safefs.Follow)
	if err != nil {
		log.Print("warning: ", err)
		s.dir.Close()
		return
	}
	defer skills.Close()
	s.discard(skills)
	if s.madeSkills && skills.Lock() == nil {
		_ = unix.Rmdir(skills.Name()) // it fails if there is a skill or another stage
	}
}

func (s *stage) discard(skills *safefs.Dir) {
	defer s.dir.Close()
	if err := removeAll(skills, filepath.Base(s.dir.Name())); err != nil {
		log.Print("warning: ", err) // the change stands, and the next run tries again
	}
}

// Tidy finishes or forgets the changes of processes that were killed.
func Tidy(ws clawhub.Workspace) error {
	if !ws.Exists(ws.SkillsDir()) {
		return nil
	}
	skills, err := lockSkills(ws)
	if err != nil {
		return err
	}
	return skills.Close()
}

// lockSkills opens the skills folder, keeps other writers out until it is closed, and tidies it.
func lockSkills(ws clawhub.Workspace) (*safefs.Dir, error) {
	skills, err := ws.Jail.MkdirAll(ws.SkillsDir(), safefs.Follow, 0o777)
	if err != nil {
		return nil, err
	}
	if err := skills.Lock(); err != nil {
		skills.Close()
		return nil, err
	}
	if now, _ := safefs.Stat(skills.Name()); !now.SameFile(skills.Info) { // a rival that gave up has removed it
		skills.Close()
		return lockSkills(ws)
	}
	names, err := skills.Readdirnames(-1)
	for _, name := range names {
		if strings.HasPrefix(name, stagePrefix) {
			err = errors.Join(err, adopt(ws, skills, name))
		}
	}
	if err != nil {
		log.Print("warning: an interrupted change could not be tidied up: ", err)
	}
	return skills, nil
}

// adopt settles and deletes a stage, if its owner is dead.
func adopt(ws clawhub.Workspace, skills *safefs.Dir, name string) error {
	dir, err := skills.OpenDir(name)
	if safefs.Missing(err) { // its owner has just deleted it
		return nil
	}
	if err != nil {
		return err
	}
	defer dir.Close()
	if alive := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; alive {
		return nil
	}
	if err := (&stage{ws: ws, dir: dir}).recover(skills); err != nil {
		return err
	}
	return removeAll(skills, name)
}

// inRoot lets work reach what is below dir and nothing else, whatever becomes of dir's path.
func inRoot(dir *safefs.Dir, work func(*os.Root) error) error {
	root, err := os.OpenRoot(dir.Name())
	if err != nil {
		return err
	}
	defer root.Close()
	opened, err := root.Stat(".")
	want, wantErr := dir.Stat()
	if err := cmp.Or(err, wantErr); err != nil {
		return err
	}
	if !os.SameFile(opened, want) {
		return fmt.Errorf("%s was replaced while in use", dir.Name())
	}
	return work(root)
}

// removeAll deletes an entry of dir, read-only folders included.
func removeAll(dir *safefs.Dir, name string) error {
	return inRoot(dir, func(root *os.Root) error {
		if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		_ = fs.WalkDir(root.FS(), name, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700) // the second attempt reports what stays
			}
			return nil
		})
		return root.RemoveAll(name)
	})
}
