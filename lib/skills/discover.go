package skills

import (
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"ockit/lib/clawhub"
	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
)

// The card is a skill's page on ClawHub.
const (
	cardFile     = "skill-card.md"
	maxCardBytes = 256 << 10
)

// installers are the programs that a Gateway always asks about, because recipes run them.
var installers = []string{"brew", "npm", "pnpm", "yarn", "bun", "uv", "go"}

// Discover answers the operation "discovery", whose request has a plan. It also returns everything that it met.
func (r Reader) Discover(request catalog.DiscoveryRequest) (*catalog.Discovery, []*Found) {
	var reply catalog.Discovery
	var found []*Found
	plan, limits := request.SourcePlan, catalog.DefaultLimits.With(request.Limits)
	if request.BundledSkillName != nil {
		reply.Entries, found = r.bundled(plan.BundledSkillsDir, *request.BundledSkillName, limits)
	} else {
		reply.Entries, found = r.Scan(plan, limits)
	}
	if request.ExecutionWorkspaceDir != "" {
		var more []*Found
		reply.ExecutionEntries, more = r.Scan(executionPlan(request), limits)
		found = append(found, more...)
	}
	reply.Runtime = r.runtime(request.AdditionalBins, slices.Concat(reply.Entries, reply.ExecutionEntries))
	if request.Status != nil {
		reply.Status = r.status(plan, reply.Entries, request.Status.SkillCardKey)
	}
	return &reply, found
}

func executionPlan(request catalog.DiscoveryRequest) *catalog.SourcePlan {
	plan := catalog.WorkspacePlan(request.ExecutionWorkspaceDir)
	plan.AllowSymlinkTargets = request.SourcePlan.AllowSymlinkTargets
	return plan
}

// bundled loads the one bundled skill of a name.
func (r Reader) bundled(root, name string, limits catalog.Limits) ([]*catalog.Entry, []*Found) {
	name = strings.ToLower(jscompat.Trim(name))
	if root == "" || name == "" || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return nil, nil
	}
	w := (&scanner{Reader: r, limits: limits}).newWalker(catalog.Root{Source: catalog.SourceBundled})
	top, ok := w.open(root)
	if !ok {
		return nil, w.faults
	}
	top.path = top.real
	dir := top.child(name)
	if _, err := safefs.Lstat(dir.real); err != nil || !w.leadsToFolder(dir) || !w.admits(dir, top) {
		return nil, w.faults
	}
	f := w.load(w.candidate(dir))
	if f.Entry == nil || strings.ToLower(f.Entry.Skill.Name) != name {
		return nil, []*Found{f}
	}
	return []*catalog.Entry{f.Entry}, []*Found{f}
}

// runtime looks on PATH for the installers, the given programs and those that the entries require.
func (r Reader) runtime(programs []string, entries []*catalog.Entry) catalog.Runtime {
	wanted := map[string]bool{}
	want := func(names []string) {
		for _, name := range names {
			// A name with a slash would tell what lies outside the jail.
			if r.Jail == nil || !strings.Contains(name, "/") {
				wanted[name] = true
			}
		}
	}
	want(installers)
	want(programs)
	for _, e := range entries {
		want(e.Requires().Bins)
		want(e.Requires().AnyBins)
	}
	path := filepath.SplitList(os.Getenv("PATH"))
	maps.DeleteFunc(wanted, func(name string, _ bool) bool {
		return !slices.ContainsFunc(path, func(dir string) bool { return dir != "" && isProgram(filepath.Join(dir, name)) })
	})
	return catalog.Runtime{Platform: runtime.GOOS, Bins: slices.SortedFunc(maps.Keys(wanted), jscompat.Compare)}
}

func isProgram(path string) bool {
	if unix.Access(path, unix.X_OK) != nil {
		return false
	}
	info, err := safefs.Stat(path)
	return err == nil && info.IsRegular()
}

// status gathers each skill's tracking and card. Only the skill whose key is cardKey gets the card's text.
func (r Reader) status(plan *catalog.SourcePlan, entries []*catalog.Entry, cardKey string) *catalog.Status {
	linker := func(dir string) func() *clawhub.Linker {
		return sync.OnceValue(clawhub.Workspace{Dir: dir, Jail: r.Jail}.Linker)
	}
	workspace, managed := linker(plan.WorkspaceDir), linker(filepath.Dir(safefs.Join(plan.WorkspaceDir, plan.ManagedSkillsDir)))
	files := make([]catalog.FileStatus, len(entries))
	Parallel(len(entries), func(i int) {
		e, tracker := entries[i], workspace
		files[i] = catalog.FileStatus{Name: e.Skill.Name, FilePath: e.Skill.FilePath, SkillCard: r.card(e, cardKey)}
		if e.Skill.Source.Bundled() {
			return
		} else if e.Skill.Source == catalog.SourceManaged {
			tracker = managed
		}
		if link := tracker().Link(e.Skill.BaseDir, e.Key()); link != nil {
			files[i].ClawHub = link
		}
	})
	return &catalog.Status{WorkspaceDir: plan.WorkspaceDir, ManagedSkillsDir: plan.ManagedSkillsDir, Files: files}
}

func (r Reader) card(e *catalog.Entry, cardKey string) *catalog.SkillCard {
	data, ok := r.readBeside(e.Skill.BaseDir, cardFile, maxCardBytes)
	if !ok {
		return nil
	}
	card := &catalog.SkillCard{Present: true, Path: join(e.Skill.BaseDir, cardFile), SizeBytes: int64(len(data))}
	if cardKey == e.Key() {
		card.Content = new(jscompat.Decode(data))
	}
	return card
}
