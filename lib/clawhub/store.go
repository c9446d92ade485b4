package clawhub

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// The folders that hold tracking files. Both are read; only the first is written.
const (
	MetaDir       = ".clawhub"
	LegacyMetaDir = ".clawdhub"
)

// maxFileBytes bounds a lock or origin file. An entry with its verification takes a few KiB.
const maxFileBytes = 64 << 20

// Workspace is a folder with a skills folder and a lock file.
type Workspace struct {
	Dir  string // absolute and clean
	Jail *safefs.Jail
	memo *lockMemo
}

// lockMemo is the lock file as it was last read.
type lockMemo struct {
	info safefs.Info
	lock Lock
}

// Remembering returns a Workspace that reads its lock file again only when that has changed, for work on
// many skills in turn. It is not safe for concurrent use.
func (w Workspace) Remembering() Workspace {
	w.memo = new(lockMemo)
	return w
}

// SkillsDir returns the folder that skills are installed in.
func (w Workspace) SkillsDir() string { return filepath.Join(w.Dir, "skills") }

// InstallDir returns the folder of the skill with the given slug.
func (w Workspace) InstallDir(slug string) (string, error) {
	name := strings.NewReplacer("/", "__", `\`, "__").Replace(jscompat.Trim(slug))
	if name == "" || name == "." || name == ".." {
		return "", fmt.Errorf("invalid skill slug %q", slug)
	}
	return filepath.Join(w.SkillsDir(), name), nil
}

// Exists reports whether path leads to something that the jail permits.
func (w Workspace) Exists(path string) bool {
	_, err := w.Jail.Stat(path, safefs.Follow)
	return err == nil
}

// readMeta reads a tracking file below root. The path is "" if there is no such file.
func (w Workspace) readMeta(root, name string) (doc *jscompat.Object, path string, err error) {
	for _, dir := range [...]string{MetaDir, LegacyMetaDir} {
		// Most skills have neither folder, and a failed open costs a jail more than this.
		if _, err := safefs.Lstat(filepath.Join(root, dir)); safefs.Missing(err) {
			continue
		}
		path = filepath.Join(root, dir, name)
		data, err := w.Jail.ReadFile(path, safefs.Follow, maxFileBytes)
		if safefs.Missing(err) {
			continue
		}
		if err == nil {
			err = jscompat.Parse(bytes.TrimPrefix(data, []byte("\ufeff")), &doc)
		}
		return doc, path, err
	}
	return nil, "", nil
}

// WriteMeta writes doc to the file name in the folder at path, making the folder if need be.
func (w Workspace) WriteMeta(path, name string, doc any) error {
	dir, err := w.Jail.MkdirAll(path, safefs.Follow, 0o777)
	if err != nil {
		return err
	}
	defer dir.Close()
	return writeJSON(dir, name, doc)
}

func writeJSON(dir *safefs.Dir, name string, doc any) error {
	data, err := jscompat.Indented(doc)
	if err != nil {
		return err
	}
	return dir.WriteFile(name, bytes.NewReader(data), safefs.WriteOptions{ResetPerm: true})
}

const lockName = "lock.json"

// Lock is a workspace's list of ClawHub installs. Entries stay as they were read, unknown keys and all.
type Lock struct {
	Version int              `json:"version"`
	Skills  *jscompat.Object `json:"skills"`
	path    string           // "" if the workspace has none
}

// entry returns the entry of slug, or nil.
func (l Lock) entry(slug string) *jscompat.Object {
	return jscompat.Member[*jscompat.Object](l.Skills, slug)
}

// Registry returns the registry that slug was installed from, or "".
func (l Lock) Registry(slug string) string { return jscompat.Member[string](l.entry(slug), "registry") }

// ReadLock returns the lock file, or an empty Lock if there is none.
func (w Workspace) ReadLock() (Lock, error) {
	if w.memo == nil {
		return w.readLock()
	}
	info, statErr := safefs.Stat(filepath.Join(w.Dir, MetaDir, lockName))
	if statErr == nil && info == w.memo.info {
		return w.memo.lock, nil
	}
	lock, err := w.readLock()
	if statErr == nil && err == nil {
		*w.memo = lockMemo{info, lock}
	}
	return lock, err
}

func (w Workspace) readLock() (Lock, error) {
	doc, path, err := w.readMeta(w.Dir, lockName)
	if path == "" {
		return Lock{Version: 1, Skills: new(jscompat.Object)}, nil
	}
	skills := jscompat.Member[*jscompat.Object](doc, "skills")
	if err == nil && (jscompat.Member[float64](doc, "version") != 1 || skills == nil) {
		err = errors.New(`expected "version": 1 and a "skills" object`)
	}
	if err != nil {
		return Lock{path: path}, fmt.Errorf("malformed ClawHub lock file %s: %w", path, err)
	}
	return Lock{Version: 1, Skills: skills, path: path}, nil
}

// Track sets the lock entry of slug, or with a nil entry drops it. Rival processes lose no update.
func (w Workspace) Track(slug string, entry *jscompat.Object) error {
	if entry == nil {
		if lock, err := w.ReadLock(); err != nil || lock.entry(slug) == nil {
			return err
		}
	}
	dir, err := w.Jail.MkdirAll(filepath.Join(w.Dir, MetaDir), safefs.Follow, 0o777)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Lock(); err != nil {
		return err
	}
	lock, err := w.readLock()
	if err != nil {
		return err
	}
	if entry == nil {
		lock.Skills.Delete(slug)
	} else {
		lock.Skills.Set(slug, entry)
	}
	return writeJSON(dir, lockName, lock)
}
