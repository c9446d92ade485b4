// Package skills finds a workspace's skills and reads their files. It reports what OpenClaw reports wherever
// that is right, and it says why each skill that it passes over does not load.
package skills

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"ockit/lib/config"
	"ockit/lib/jscompat/collate"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
	"ockit/lib/skills/frontmatter"
	"ockit/lib/watch"
)

// Reader reads skills. The zero Reader may open any file.
type Reader struct {
	Jail *safefs.Jail
}

// Found is a skill that a scan met, loaded or not, or a folder that it could not search.
type Found struct {
	Dir    string
	Source catalog.Source
	// Fault says why nothing was loaded. If it is nil, Entry and Doc are set.
	Fault *finding.Finding
	Entry *catalog.Entry
	Doc   *frontmatter.Document
	// Notes are faults that did not stop the loading.
	Notes []*finding.Finding
	// ShadowedBy is the skill that has the name instead.
	ShadowedBy *catalog.Entry
}

// Uncounted returns limits without those on how many skills a root may have.
func Uncounted(limits catalog.Limits) catalog.Limits {
	limits.Candidates, limits.Skills = maxEntries, maxEntries
	return limits
}

// scanner holds what the roots of one plan share.
type scanner struct {
	Reader
	limits  catalog.Limits
	allowed []string   // the real paths of the folders that links may lead into
	watch   *watch.Set // nil unless watching
}

func (r Reader) newScanner(plan *catalog.SourcePlan, limits catalog.Limits) *scanner {
	s := &scanner{Reader: r, limits: limits}
	for _, dir := range plan.AllowSymlinkTargets {
		if strings.TrimSpace(dir) == "" {
			continue
		}
		if target, err := safefs.Resolve(config.UserPath(dir)); err == nil {
			s.allowed = append(s.allowed, target)
		}
	}
	return s
}

// Scan loads the skills of a plan. It returns the one that wins each name, in the order of the names, and
// everything that it met, from the weakest root to the strongest.
func (r Reader) Scan(plan *catalog.SourcePlan, limits catalog.Limits) (winners []*catalog.Entry, found []*Found) {
	s := r.newScanner(plan, limits)
	for _, tier := range catalog.Tiers {
		start := len(found)
		for _, root := range plan.Roots {
			if root.Tier == tier {
				found = append(found, s.loadAll(s.walk(root), root.Order)...)
			}
		}
		switch {
		case tier == catalog.TierExtra && plan.PluginSkillsDir != "":
			found = append(found, s.loadAll(s.walkPlugins(plan), pluginOrder(plan.Roots))...)
		case tier == catalog.TierBundled:
			// Among these the source settles a name, whatever the order of the roots.
			collate.SortBy(found[start:], func(f *Found) string { return string(f.Source) })
		}
	}
	return settle(found), found
}

// settle gives each name to one skill, and marks the others.
func settle(found []*Found) []*catalog.Entry {
	var entries []*catalog.Entry
	owners := make(map[*catalog.Entry]*Found, len(found))
	for _, f := range found {
		if f.Entry != nil {
			entries, owners[f.Entry] = append(entries, f.Entry), f
		}
	}
	winners, shadowed := catalog.Merge(entries)
	for _, s := range shadowed {
		f := owners[s.Entry]
		f.ShadowedBy = s.By
		f.note(finding.Shadowed.At(f.Doc.Lines["name"], "the name %s goes to %s", s.By.Skill.Name, s.By.Skill.FilePath).
			Fixed("rename or remove one of the two"))
	}
	return winners
}

func (f *Found) note(note *finding.Finding) {
	f.Notes = append(f.Notes, note.In(f.Entry.Skill.FilePath))
}

// pluginOrder places the skills of plugins just below the first root that outranks the extra ones.
func pluginOrder(roots []catalog.Root) *float64 {
	if i := slices.IndexFunc(roots, func(r catalog.Root) bool { return r.Tier != catalog.TierExtra }); i >= 0 && roots[i].Order != nil {
		return new(*roots[i].Order - 0.5)
	}
	highest := -1.0
	for _, root := range roots {
		highest = max(highest, *cmp.Or(root.Order, &highest))
	}
	return new(highest + 0.5)
}

// loadAll loads the candidates of one root in order, until as many have loaded as the limit allows.
func (s *scanner) loadAll(w *walker, order *float64) []*Found {
	found, loaded := w.faults, 0
	waiting := w.candidates
	for room := max(s.limits.Skills, w.owed); len(waiting) > 0 && loaded < room; {
		batch := make([]*Found, min(room-loaded, len(waiting)))
		Parallel(len(batch), func(i int) { batch[i] = s.load(waiting[i]) })
		for _, f := range batch {
			if f.Entry != nil {
				f.Entry.SourceOrder = order
				loaded++
			}
		}
		found, waiting = append(found, batch...), waiting[len(batch):]
	}
	for _, c := range waiting {
		cut := finding.Limit.At(0, "cut by maxSkillsLoadedPerSource: its root has more than %d skills", s.limits.Skills).
			Fixed("raise skills.limits.maxSkillsLoadedPerSource")
		found = append(found, &Found{Dir: c.path, Source: c.source, Fault: cut.In(c.file())})
	}
	if w.hider != "" {
		for _, f := range found {
			if f.Entry != nil && f.Dir != w.hider {
				f.note(finding.Dropped.At(0, "OpenClaw skips the skill, because it takes all of %s for one skill", w.hider).
					Fixed("move %s into a folder of its own", filepath.Join(w.hider, catalog.FileName)))
			}
		}
	}
	return found
}

// Parallel calls work for 0 to n-1 on every processor, and waits.
func Parallel(n int, work func(i int)) {
	var next atomic.Int64
	drain := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			work(i)
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), n) - 1 {
		helpers.Go(drain)
	}
	drain()
	helpers.Wait()
}
