package clawhub

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"slices"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// SkillFileNames are the names that ClawHub accepts for a skill's instructions, best first.
var SkillFileNames = []string{"SKILL.md", "skill.md", "skills.md", "SKILL.MD"}

// Files holds the digests by which local edits are noticed.
type Files struct {
	SkillFile      SkillFile `json:"skillFile,omitzero"`
	FileTreeSHA256 string    `json:"fileTreeSha256,omitzero"`
}

// SkillFile is the digest of a skill's instructions.
type SkillFile struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Entry is a file or folder of a skill. Its JSON is what a tree digest covers.
type Entry struct {
	Path   string `json:"path"`
	Type   string `json:"type"` // "file" or "directory"; from Survey also "symlink"
	SHA256 string `json:"sha256,omitzero"`
	Size   int64  `json:"-"`
}

// Tree lists a skill: depth first, parents first, names in code-unit order.
type Tree []Entry

// ReadTree hashes the skill in dir, leaving out its tracking folders and the top-level names in skip.
// As in OpenClaw a link, a hard link or a special file is an error.
func (w Workspace) ReadTree(dir string, skip ...string) (Tree, error) {
	return (&treeReader{}).read(w.Jail, dir, skip)
}

// Survey is ReadTree for a skill that is not from ClawHub, and so may hold links.
func (w Workspace) Survey(dir string) (Tree, error) {
	return (&treeReader{links: true}).read(w.Jail, dir, nil)
}

type treeReader struct {
	links  bool
	tree   Tree
	buffer [64 << 10]byte
}

func (r *treeReader) read(jail *safefs.Jail, dir string, skip []string) (Tree, error) {
	root, err := jail.OpenDir(dir, safefs.Follow)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	err = r.folder(root, "", append([]string{MetaDir, LegacyMetaDir}, skip...))
	return r.tree, err
}

func (r *treeReader) folder(dir *safefs.Dir, prefix string, skip []string) error {
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return jscompat.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		switch name := entry.Name(); {
		case slices.Contains(skip, name):
		case entry.IsDir():
			err = r.subfolder(dir, name, prefix+name)
		case r.links && entry.Type() == fs.ModeSymlink:
			var target string
			target, err = os.Readlink(dir.Path(name))
			r.tree = append(r.tree, Entry{Path: prefix + name, Type: "symlink", SHA256: jscompat.Hash([]byte(target))})
		default:
			err = r.file(dir, name, prefix+name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *treeReader) subfolder(parent *safefs.Dir, name, path string) error {
	dir, err := parent.OpenDir(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	r.tree = append(r.tree, Entry{Path: path, Type: "directory"})
	return r.folder(dir, path+"/", nil)
}

func (r *treeReader) file(dir *safefs.Dir, name, path string) error {
	f, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	if f.Info.Links > 1 && !r.links {
		return &fs.PathError{Op: "hash", Path: f.Name(), Err: safefs.ErrLinked}
	}
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, io.LimitReader(f, f.Info.Size), r.buffer[:])
	r.tree = append(r.tree, Entry{path, "file", hex.EncodeToString(hash.Sum(nil)), size})
	return err
}

// SkillFile returns the digest of the skill's instructions, or the zero SkillFile if it has none.
func (t Tree) SkillFile() SkillFile {
	for _, name := range SkillFileNames {
		if i := slices.IndexFunc(t, func(e Entry) bool { return e.Path == name && e.Type == "file" }); i >= 0 {
			return SkillFile{name, t[i].SHA256}
		}
	}
	return SkillFile{}
}

// Files returns the digests of the tree.
func (t Tree) Files() Files { return Files{t.SkillFile(), Digest(t)} }

// Digest returns the digest of a list of entries that hold only text and integers.
func Digest[E any](entries []E) string {
	data, _ := jscompat.Stringify(entries) // such entries always encode
	return "sha256:" + jscompat.Hash(data)
}
