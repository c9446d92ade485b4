package skills

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
	"ockit/lib/watch"
)

// Watcher says which files decide what discovery reports. It takes discovery's own walk, so it follows a
// skill of any name, and enters none. It is not safe for concurrent use.
type Watcher struct {
	reader  Reader
	request catalog.DiscoveryRequest
	warn    func(*finding.Finding)
	warned  map[string]bool
	// known holds the candidates of the last scan, and names what each was last called; both by folder.
	known map[string]candidate
	names map[string]string
}

// Watcher returns the Watcher for the plan and the execution workspace of a request.
// It calls warn once for each root or link that may not be followed.
func (r Reader) Watcher(request catalog.DiscoveryRequest, warn func(*finding.Finding)) *Watcher {
	return &Watcher{reader: r, request: request, warn: warn, warned: map[string]bool{}}
}

// Scan is a watch.Scan. No count limits it, since the request does not say which limits discovery will have.
func (w *Watcher) Scan(set *watch.Set) error {
	plan := w.request.SourcePlan
	s := w.reader.newScanner(plan, Uncounted(catalog.DefaultLimits))
	s.watch = set
	roots := plan.Roots
	if w.request.ExecutionWorkspaceDir != "" {
		roots = slices.Concat(roots, executionPlan(w.request).Roots)
	}
	var walks []*walker
	for _, root := range roots {
		if root.Tier != catalog.TierBundled {
			walks = append(walks, s.walk(root))
		}
	}
	if plan.PluginSkillsDir != "" {
		walks = append(walks, s.walkPlugins(plan))
	}
	var failure error
	w.known = map[string]candidate{}
	for _, walk := range walks {
		w.follow(set, walk)
		failure = cmp.Or(failure, walk.err)
	}
	return failure
}

func (w *Watcher) follow(set *watch.Set, walk *walker) {
	for _, c := range walk.candidates {
		w.known[c.path] = c
		if _, named := w.names[c.path]; !named && w.names != nil {
			w.rename(c)
		}
		for _, file := range []string{c.file(), join(c.path, catalog.SourceOriginFile)} {
			if !errors.Is(w.reader.Jail.Check(file, safefs.Follow), safefs.ErrOutside) {
				set.File(file)
			}
		}
	}
	for _, f := range walk.faults {
		if f.Fault.Rule == finding.Link && !w.warned[f.Dir] {
			w.warned[f.Dir] = true
			w.warn(f.Fault)
		}
	}
}

// Namer returns a function that names the skill of a changed file. A deleted skill keeps its last name,
// and one that does not load has its folder's. Call it before the first Scan.
func (w *Watcher) Namer() func(file string) string {
	w.names = map[string]string{}
	return func(file string) string {
		dir := strings.TrimSuffix(strings.TrimSuffix(file, "/"+catalog.SourceOriginFile), "/"+catalog.FileName)
		if c, present := w.known[dir]; present {
			w.rename(c)
		}
		return w.names[dir]
	}
}

func (w *Watcher) rename(c candidate) {
	w.names[c.path] = filepath.Base(c.path)
	if f := w.reader.load(c, maxResourceBytes); f.Entry != nil {
		w.names[c.path] = f.Entry.Skill.Name
	}
}
