package skills

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/jscompat/collate"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
)

// How far below a root a skill may lie. An extra root may be any folder, so it is searched less deeply.
const (
	maxDepth      = 6
	maxExtraDepth = 2
)

// walker finds the candidates of one root.
type walker struct {
	*scanner
	root     catalog.Root
	listings int // how many more folders may be listed
	probes   int // the same, for looking below the depth limit

	candidates []candidate
	faults     []*Found
	hider      string // a folder of skills with a SKILL.md of its own, behind which OpenClaw sees nothing
	owed       int    // 1 if the root is itself a skill, which no count limits
	err        error  // why the root may hold more than was seen
}

func (s *scanner) newWalker(root catalog.Root) *walker {
	return &walker{scanner: s, root: root, listings: s.budget(), probes: s.budget()}
}

// budget is how many folders one search of a root may list.
func (s *scanner) budget() int { return maxDepth * min(s.limits.Candidates, maxEntries) }

// walk finds the folders of a root that hold a SKILL.md, in the order of their paths.
func (s *scanner) walk(root catalog.Root) *walker {
	w := s.newWalker(root)
	top, ok := w.open(root.Dir)
	if !ok {
		return w
	}
	base := top
	if root.Source != catalog.SourceWorkshop {
		if w.takeOwn(top) {
			return w
		}
		if base, ok = w.base(top); !ok || base != top && w.takeOwn(base) {
			return w
		}
	}
	own := len(w.candidates)
	w.search(base)
	collate.SortBy(w.candidates[own:], func(c candidate) string { return c.path[len(base.path):] })
	return w
}

// open resolves the root's folder. One that is missing is no fault.
func (w *walker) open(dir string) (_ *folder, ok bool) {
	path, err := filepath.Abs(dir)
	if err == nil {
		err = w.Jail.Check(path, safefs.Follow)
	}
	top := &folder{path: path}
	if err == nil {
		w.watchLink(path)
		top.real, err = safefs.RealPath(path)
	}
	if err != nil && !safefs.Missing(err) {
		w.failOpen(top, err)
	}
	return top, err == nil
}

// takeOwn makes a candidate of a SKILL.md that lies directly in f, and reports whether the search ends there.
// It does if the root was configured as that one skill. Otherwise the file is a stray, and hides nothing.
func (w *walker) takeOwn(f *folder) bool {
	if !w.hasSkillFile(f) {
		return false
	}
	c := w.candidate(f)
	w.candidates, w.owed = append(w.candidates, c), 1
	if w.root.Source == catalog.SourceExtra && filepath.Base(f.path) != "skills" && w.load(c).Entry != nil {
		return true
	}
	if _, err := safefs.Stat(filepath.Join(f.real, "skills")); err != nil || w.load(c).Entry != nil {
		w.hider = f.path
	}
	return false
}

// base returns the folder to search: the subfolder "skills" if the root is a repository that keeps all its
// skills there, and otherwise the root.
func (w *walker) base(top *folder) (_ *folder, ok bool) {
	nested := top.child("skills")
	w.watch.Name(nested.path)
	if info, err := w.Jail.Stat(nested.path, safefs.Follow); err != nil || !info.IsDir() {
		return top, true
	}
	isSkill := w.hasSkillFile(nested)
	if isSkill && filepath.Base(top.path) == "skills" || w.holdsSkill(top, true, new(w.budget())) ||
		!isSkill && !w.holdsSkill(nested, false, new(w.budget())) {
		return top, true
	}
	nested.depth = 0
	return nested, w.leadsToFolder(nested) && w.admits(nested, top)
}

// holdsSkill looks below f for a SKILL.md, within the limits and following no link. With beside, it leaves out
// f's subfolder "skills" and takes any link for a skill.
func (w *walker) holdsSkill(f *folder, beside bool, budget *int) bool {
	for queue := []*folder{f}; len(queue) > 0 && *budget > 0; queue = queue[1:] {
		*budget--
		entries, _ := w.list(queue[0]) // the search reports what cannot be read
		room := w.limits.Candidates
		for _, child := range queue[0].children(entries) {
			if !child.isLink {
				room--
			}
			switch {
			case beside && child.parent == f && filepath.Base(child.path) == "skills":
			case child.isLink && beside:
				return true
			case child.isLink || room < 0:
			case w.hasSkillFile(child):
				return true
			case child.depth-f.depth < maxDepth:
				queue = append(queue, child)
			}
		}
	}
	return false
}

// search goes through the folders below base, breadth first. It does not enter a skill.
func (w *walker) search(base *folder) {
	for queue := w.subfolders(base, base); len(queue) > 0; queue = queue[1:] {
		switch f := queue[0]; {
		case !w.admits(f, base):
		case w.hasSkillFile(f):
			w.candidates = append(w.candidates, w.candidate(f))
		default:
			if f.parent == base && filepath.Base(f.path) == "skills" {
				f.depth = 0
			}
			if limit := w.depthLimit(f, base); f.depth < limit {
				queue = append(queue, w.subfolders(f, base)...)
			} else {
				w.stopAt(f, limit)
			}
		}
	}
}

func (w *walker) depthLimit(f, base *folder) int {
	if w.root.Source != catalog.SourceExtra || filepath.Base(base.path) == "skills" || safefs.Within(base.path+"/skills", f.path) {
		return maxDepth
	}
	return maxExtraDepth
}

// stopAt reports what the depth limit keeps from being found in f.
func (w *walker) stopAt(f *folder, limit int) {
	if w.watch == nil && w.holdsSkill(f, false, &w.probes) {
		w.fail(f, finding.Limit.At(0, "cut by depth: it holds a skill more than %d folders below the root", limit).
			Fixed("move the skill up"))
	}
}

// subfolders returns as many of f's subfolders as the limits allow, and reports the rest.
func (w *walker) subfolders(f, base *folder) (kept []*folder) {
	const fix = "raise skills.limits.maxCandidatesPerRoot"
	if w.listings--; w.listings < 0 {
		w.fail(f, finding.Limit.At(0, "cut by maxCandidatesPerRoot: the root has too many folders to search").Fixed(fix))
		return nil
	}
	entries, err := w.list(f)
	if err != nil && !safefs.Missing(err) {
		w.failOpen(f, err)
	}
	w.reportMisnamed(f, entries)
	for _, child := range f.children(entries) {
		switch {
		case child.isLink && !w.leadsToFolder(child):
		case len(kept) < w.limits.Candidates, f == base && filepath.Base(child.path) == "skills":
			kept = append(kept, child)
		default:
			w.fail(child, finding.Limit.At(0, "cut by maxCandidatesPerRoot: its folder has more than %d subfolders", w.limits.Candidates).
				Fixed(fix))
		}
	}
	return kept
}

func (w *walker) reportMisnamed(f *folder, entries []fs.DirEntry) {
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == catalog.FileName }) {
		return
	}
	mistakes := []string{"skill.md", "skill.md.txt", "skill.md.md"}
	if f.parent != nil && filepath.Base(f.parent.path) == "skills" {
		mistakes = append(mistakes, "skills.md") // anywhere else it is probably a page about skills
	}
	for _, entry := range entries {
		if name := entry.Name(); !entry.IsDir() && slices.Contains(mistakes, strings.ToLower(name)) {
			fault := finding.FileName.At(0, "the file is named %s, not %s", name, catalog.FileName).Fixed("rename it")
			w.fail(f, fault.In(filepath.Join(f.path, name)))
		}
	}
}

// fail records why nothing loads from f.
func (w *walker) fail(f *folder, fault *finding.Finding) {
	if fault.Path == "" {
		fault.Path = f.path
	}
	w.faults = append(w.faults, &Found{Dir: f.path, Source: w.root.Source, Fault: fault})
}

// failOpen records that f cannot be opened. A subfolder that is closed to us is merely skipped.
func (w *walker) failOpen(f *folder, err error) {
	w.fail(f, unreadable(err))
	if !errors.Is(err, safefs.ErrOutside) && (f.parent == nil || !errors.Is(err, fs.ErrPermission)) {
		w.err = err
	}
}

// walkPlugins finds the links that OpenClaw made to the skills of its plugins.
func (s *scanner) walkPlugins(plan *catalog.SourcePlan) *walker {
	w := s.newWalker(catalog.Root{Source: catalog.SourceExtra})
	if len(plan.PluginSkillRoots) == 0 {
		return w
	}
	top, ok := w.open(plan.PluginSkillsDir)
	if !ok {
		return w
	}
	plugins := make([]string, len(plan.PluginSkillRoots))
	for i, root := range plan.PluginSkillRoots {
		plugins[i], _ = safefs.RealPath(root.Dir)
	}
	for _, f := range w.subfolders(top, nil) {
		if !f.isLink {
			continue
		}
		i := slices.IndexFunc(plugins, func(dir string) bool { return dir != "" && safefs.Within(dir, f.real) })
		if i < 0 {
			w.fail(f, finding.Link.At(0, "the link leads to %s, which is in no plugin", f.real).Fixed("remove the link"))
		} else if w.root.RejectHardlinks = plan.PluginSkillRoots[i].RejectHardlinks; w.hasSkillFile(f) {
			c := w.candidate(f)
			c.plugin = true
			w.candidates = append(w.candidates, c)
		}
	}
	return w
}
