package skillset

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/skills/catalog"
	"ockit/lib/workspace"
)

// workers is the part of a [workspace.Access] that serves skills.
type workers interface {
	Skills(ctx context.Context, operation, request string) ([]byte, error)
	Watch(ctx context.Context, kind workspace.Kind, request string, report func(line []byte) error) error
}

// source is some roots on one machine, with their last discovery and the watch that says how long it holds.
type source struct {
	workers workers
	plan    func() *catalog.SourcePlan
	frozen  bool // skills.load.watch is false: no watch, and a discovery holds until it is invalidated
	life    context.Context
	watches *sync.WaitGroup

	turn  chan struct{} // holds a token while a discovery runs
	begun atomic.Int64  // how many have

	mu       sync.Mutex
	last     *discovery
	revision int
	watch    watchState
}

type watchState int

const (
	unwatched watchState = iota
	starting             // until the first "change", which follows the watch's own scan
	covered
	failing // from "unavailable" until "available"; a "change" does not end it
)

type discovery struct {
	catalog.Discovery
	files    map[string]catalog.FileStatus // by the path of a skill's file
	bins     []string
	number   int64 // in the order of their starts
	revision int   // the source's, from before the request was sent
}

// discover returns the source's skills, with bins among the programs that were looked for.
// Callers that come together share one discovery, since each is a process on the host.
func (s *source) discover(ctx context.Context, limits config.SkillLimits, bins []string) (*discovery, error) {
	earlier := s.begun.Load()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	last, revision := s.cached(earlier)
	if last != nil && slices.Equal(last.bins, bins) {
		return last, nil
	}
	number := s.begun.Add(1)
	request := catalog.DiscoveryRequest{SourcePlan: s.plan(), Limits: limits, AdditionalBins: bins, Status: &catalog.StatusRequest{}}
	reply, err := ask[catalog.Discovery](ctx, s.workers, "discovery", request)
	if err != nil {
		return nil, err
	}
	found := &discovery{reply, map[string]catalog.FileStatus{}, bins, number, revision}
	found.Entries = slices.DeleteFunc(found.Entries, func(e *catalog.Entry) bool { return e == nil })
	for _, e := range found.Entries {
		// The install policy trusts a skill by its source, which is not for a node to raise.
		if request.SourcePlan.PluginSkillsDir == "" && e.Skill.Source != catalog.SourceProject {
			e.Skill.Source = catalog.SourceWorkspace
		}
	}
	if reply.Status != nil {
		for _, file := range reply.Status.Files {
			found.files[file.FilePath] = file
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = found
	return found, nil
}

// cached returns the last discovery if it still holds, or is not one of the earlier ones.
// It starts the watch if there is none.
func (s *source) cached(earlier int64) (last *discovery, revision int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.frozen && s.watch == unwatched {
		s.watch = starting
		s.watches.Go(s.follow)
	}
	if s.last != nil && (s.last.number > earlier || s.last.revision == s.revision && (s.frozen || s.watch == covered)) {
		last = s.last
	}
	return last, s.revision
}

func (s *source) invalidate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.revision++
}

func (s *source) follow() {
	request := jsonrpc.Set(jsonrpc.Raw(`{"available":true}`), jsonrpc.Encode(s.plan()), "sourcePlan")
	if err := s.workers.Watch(s.life, workspace.Skills, string(request), s.notice); s.life.Err() == nil {
		log.Printf("a watch of skills ended: %v", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watch = unwatched
	s.revision++
}

func (s *source) notice(line []byte) error {
	var event string
	if err := jscompat.Parse(line, &event); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch event {
	case "change":
		if s.revision++; s.watch == starting {
			s.watch = covered
		}
	case "unavailable":
		s.watch = failing
	case "available":
		s.watch = covered
	default:
		return fmt.Errorf("the watch sent %.100q", event)
	}
	return nil
}
