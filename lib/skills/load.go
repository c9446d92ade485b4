package skills

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
	"ockit/lib/skills/frontmatter"
)

// candidate is a folder that has something named SKILL.md.
type candidate struct {
	path, real     string
	source         catalog.Source
	allowHardlinks bool
	plugin         bool // the folder is a link that OpenClaw made
}

func (w *walker) candidate(f *folder) candidate {
	reject := cmp.Or(w.root.RejectHardlinks, new(!w.root.Source.Bundled()))
	return candidate{path: f.path, real: f.real, source: w.root.Source, allowHardlinks: !*reject}
}

func (c candidate) file() string { return join(c.path, catalog.FileName) }

func (s *scanner) load(c candidate) *Found { return s.Reader.load(c, s.limits.FileBytes) }

// load reads a candidate whose SKILL.md may have limit bytes. It is safe for concurrent use.
func (r Reader) load(c candidate, limit int) *Found {
	f := &Found{Dir: c.path, Source: c.source}
	doc, err := r.parse(c, limit)
	if err != nil {
		fault, ok := errors.AsType[*finding.Finding](err)
		if !ok {
			fault = unreadable(err)
		}
		f.Fault = fault.In(c.file())
		return f
	}
	f.Doc, f.Entry = doc, newEntry(c, doc)
	if f.Entry.Metadata == nil || f.Entry.Metadata.SkillKey == "" {
		if key := r.installedKey(c.real); key != "" {
			f.Entry.Metadata = cmp.Or(f.Entry.Metadata, new(catalog.Metadata))
			f.Entry.Metadata.SkillKey = key
		}
	}
	for _, note := range doc.Notes {
		f.note(note)
	}
	if link := c.detour(); link != "" {
		f.note(finding.Dropped.At(0, "OpenClaw skips the skill, because a second link leads away from where the link %s does", link).
			Fixed("replace one of the two links with its folder"))
	}
	return f
}

// detour returns a link on the candidate's path whose target does not hold the skill, or "".
func (c candidate) detour() string {
	for dir := filepath.Dir(c.path); c.path != c.real && dir != "/"; dir = filepath.Dir(dir) {
		if info, _ := safefs.Lstat(dir); info.IsSymlink() {
			if target, err := safefs.RealPath(dir); err == nil && !safefs.Within(target, c.real) {
				return dir
			}
		}
	}
	return ""
}

func (r Reader) parse(c candidate, limit int) (*frontmatter.Document, error) {
	if !utf8.ValidString(c.path) {
		return nil, finding.FileName.At(0, "its path is not UTF-8, so no Gateway could name it").Fixed("rename the folder")
	}
	data, err := r.readSkillFile(c, limit)
	if err != nil {
		return nil, err
	}
	doc, err := frontmatter.Parse(data)
	if err != nil {
		return nil, err
	}
	if doc.Name() == "" && jscompat.Trim(filepath.Base(c.path)) == "" {
		return nil, finding.Name.At(1, "neither the skill nor its folder has a name").Fixed("add a name")
	}
	return doc, doc.Require()
}

// readSkillFile reads SKILL.md, which must not stand for a file outside the skill.
func (r Reader) readSkillFile(c candidate, limit int) ([]byte, error) {
	const fix = "put a copy of the file in its place"
	file, err := r.Jail.Open(join(c.real, catalog.FileName), safefs.NoFollow)
	if errors.Is(err, safefs.ErrSymlink) && !c.plugin {
		if file, err = r.openWithin(c.real, catalog.FileName, safefs.Follow); errors.Is(err, errLeaves) || safefs.Missing(err) {
			return nil, finding.Link.At(0, "the link leads to no file within the skill's folder").Fixed(fix)
		}
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Info.Links > 1 && !c.allowHardlinks {
		return nil, finding.Link.At(0, "the file has %d hard links", file.Info.Links).Fixed(fix)
	}
	data, err := file.ReadAll(int64(limit))
	if errors.Is(err, safefs.ErrTooLarge) {
		return nil, finding.Limit.At(0, "cut by maxSkillFileBytes: the file has %d bytes, and the limit is %d", file.Info.Size, limit).
			Fixed("move detail into other files of the skill, or raise skills.limits.maxSkillFileBytes")
	}
	return data, err
}

var errLeaves = errors.New("a link leads out of the skill")

// openWithin opens a file that really lies below dir, a real path.
func (r Reader) openWithin(dir, name string, links safefs.Links) (*safefs.File, error) {
	file, err := r.Jail.Open(join(dir, name), links)
	if err != nil {
		return nil, err
	}
	target, err := file.RealPath()
	if err == nil && !safefs.Within(dir, target) {
		err = errLeaves
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// readBeside reads a small file that the skill in dir may have. Most have none, so that case is the cheap one.
func (r Reader) readBeside(dir, name string, limit int64) (data []byte, ok bool) {
	if _, err := safefs.Lstat(join(dir, name)); err != nil {
		return nil, false
	}
	dir, err := safefs.RealPath(dir)
	if err != nil {
		return nil, false
	}
	file, err := r.openWithin(dir, name, safefs.NoFollow)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	data, err = file.ReadAll(limit)
	return data, err == nil
}

// installedKey returns the slug under which the skill in dir was installed, or "".
func (r Reader) installedKey(dir string) string {
	var origin struct {
		Slug string `json:"slug"`
	}
	if data, ok := r.readBeside(dir, catalog.SourceOriginFile, catalog.MaxSourceOriginBytes); !ok || jscompat.Parse(data, &origin) != nil {
		return ""
	}
	return jscompat.Trim(origin.Slug)
}

func newEntry(c candidate, doc *frontmatter.Document) *catalog.Entry {
	e := &catalog.Entry{
		Frontmatter: doc.Fields,
		Metadata:    doc.Metadata,
		Invocation:  doc.Invocation,
		Exposure: catalog.Exposure{
			IncludeInRuntimeRegistry:       true,
			IncludeInAvailableSkillsPrompt: !doc.Invocation.DisableModelInvocation,
			UserInvocable:                  doc.Invocation.UserInvocable,
		},
	}
	dir, dirName := c.path, filepath.Base(c.path)
	if c.source.FollowsAnyLink() {
		dir = c.real
	}
	if c.plugin || dir != c.path {
		e.SyncSourceDir, e.SyncDirName = c.real, dirName
	}
	name, file := cmp.Or(doc.Name(), jscompat.Trim(dirName)), join(dir, catalog.FileName)
	e.Skill = catalog.Skill{
		Name:                   name,
		DisplayName:            doc.Title,
		Description:            doc.Description(),
		ContentHash:            doc.Hash,
		FilePath:               file,
		BaseDir:                dir,
		Source:                 c.source,
		SourceInfo:             catalog.SourceInfo{Path: file, Source: c.source, Scope: "project", Origin: "top-level", BaseDir: dir},
		DisableModelInvocation: doc.Invocation.DisableModelInvocation,
	}
	if doc.Title == "" {
		e.Skill.DisplayName = cmp.Or(humanize(name), name)
	}
	return e
}

// humanize turns "pdf-tools" into "Pdf Tools".
func humanize(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '-' || r == '_' })
	for i, word := range words {
		_, size := utf8.DecodeRuneInString(word)
		words[i] = strings.ToUpper(word[:size]) + word[size:]
	}
	return strings.Join(words, " ")
}
