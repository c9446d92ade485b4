package install

import (
	"bytes"
	"cmp"
	"fmt"
	"log"
	"path/filepath"
	"unicode/utf8"

	"ockit/lib/clawhub"
	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/frontmatter"
)

// maxSkillFileBytes bounds a SKILL.md whose frontmatter is read. OpenClaw loads none half as large.
const maxSkillFileBytes = 1 << 20

// Changes asks for snapshots, and says what they should name as the skill's source.
type Changes struct {
	Source        string `json:"source"`
	SourceVersion string `json:"sourceVersion"`
}

// Snapshot describes an installed skill to the Gateway's "skill_changed" hooks.
type Snapshot struct {
	Name        string `json:"name"`
	SkillKey    string `json:"skillKey"`
	Description string `json:"description,omitzero"`
	SkillFile   string `json:"skillFile"`
	SkillDir    string `json:"skillDir"`
	Source      string `json:"source,omitzero"`
	Revision    struct {
		DeclaredVersion string `json:"declaredVersion,omitzero"`
		ContentSHA256   string `json:"contentSha256"`
		TreeSHA256      string `json:"treeSha256"`
		SourceVersion   string `json:"sourceVersion,omitzero"`
	} `json:"revision"`
}

// snapshot describes the skill in dir. It returns nil if it cannot: hooks do without, and the change goes on.
func snapshot(ws clawhub.Workspace, dir, key string, changes Changes) *Snapshot {
	tree, err := ws.ReadTree(dir, catalog.SourceOriginDir)
	file := tree.SkillFile()
	if err == nil && file.Path == "" {
		err = fmt.Errorf("%s has no SKILL.md", dir)
	}
	if err != nil {
		log.Print("warning: no snapshot of the skill: ", err)
		return nil
	}
	s := &Snapshot{SkillKey: key, SkillFile: filepath.Join(dir, file.Path), SkillDir: dir, Source: changes.Source}
	doc := readFrontmatter(ws, s.SkillFile)
	s.Name, s.Description = cmp.Or(doc.Name(), key), doc.Description()
	s.Revision.DeclaredVersion, s.Revision.SourceVersion = jscompat.Trim(doc.Fields["version"]), changes.SourceVersion
	s.Revision.ContentSHA256, s.Revision.TreeSHA256 = "sha256:"+file.SHA256, filesDigest(tree)
	return s
}

// filesDigest is a snapshot's tree digest. Unlike the lock file's, it has sizes and no folders.
func filesDigest(tree clawhub.Tree) string {
	type file struct {
		Path      string `json:"path"`
		SHA256    string `json:"sha256"`
		SizeBytes int64  `json:"sizeBytes"`
	}
	var files []file
	for _, entry := range tree {
		if entry.Type == "file" {
			files = append(files, file{entry.Path, entry.SHA256, entry.Size})
		}
	}
	return clawhub.Digest(files)
}

// readFrontmatter returns an empty document for a file that is not text or does not parse.
func readFrontmatter(ws clawhub.Workspace, path string) *frontmatter.Document {
	data, err := ws.Jail.ReadFile(path, safefs.Follow, maxSkillFileBytes)
	if err == nil && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 {
		if doc, err := frontmatter.Parse(data); err == nil {
			return doc
		}
	}
	return &frontmatter.Document{}
}
