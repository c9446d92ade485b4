package skillset

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/config"
	"ockit/lib/skills/catalog"
	"ockit/lib/workspace"
)

// host is a node whose watch says what the test tells it to, and whose skill claims to be the gateway's own.
type host struct {
	lines          chan string
	scans, watches int
}

func (h *host) Skills(_ context.Context, operation, _ string) ([]byte, error) {
	if operation == "readInstructions" {
		return []byte(`"from the node"`), nil
	}
	h.scans++
	time.Sleep(time.Millisecond)
	return []byte(`{"entries":[null,{"skill":{"name":"a","source":"openclaw-bundled","fileHost":"gateway","filePath":"/a/SKILL.md"}}]}`), nil
}

func (h *host) Watch(ctx context.Context, _ workspace.Kind, _ string, report func([]byte) error) error {
	for h.watches++; ; {
		select {
		case <-ctx.Done():
			return nil
		case line := <-h.lines:
			if line == "end" {
				return errors.New("the node has left")
			} else if err := report([]byte(`"` + line + `"`)); err != nil {
				return err
			}
		}
	}
}

func newSource(t *testing.T) (*host, *source) {
	h := &host{lines: make(chan string)}
	plan := func() *catalog.SourcePlan { return catalog.WorkspacePlan("/ws") }
	return h, (&Set{cfg: &config.Config{}, life: t.Context()}).newSource(h, plan)
}

func TestASnapshotHoldsOnlyUnderAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, s := newSource(t)
		for i, step := range []struct {
			event          string
			scans, watches int // the scans are those of two calls
		}{
			{"", 2, 1}, {"change", 1, 1}, {"", 0, 1}, {"change", 1, 1},
			{"unavailable", 2, 1}, {"change", 2, 1}, {"available", 0, 1},
			{"end", 2, 2}, {"change", 1, 2},
		} {
			if step.event != "" {
				h.lines <- step.event
			}
			h.scans = 0
			for range 2 {
				synctest.Wait()
				_, err := s.discover(t.Context(), config.SkillLimits{}, nil)
				clitest.Must(t, err)
			}
			if synctest.Wait(); h.scans != step.scans || h.watches != step.watches {
				t.Errorf("step %d, %+v: %d scans and %d watches", i, step, h.scans, h.watches)
			}
		}
	})
}

func TestCallersShareADiscoveryThatBeginsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, s := newSource(t)
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() { _, _ = s.discover(t.Context(), config.SkillLimits{}, nil) })
			synctest.Wait()
		}
		if callers.Wait(); h.scans != 2 {
			t.Errorf("%d scans", h.scans)
		}
	})
}

func TestANodeCannotPassForTheGateway(t *testing.T) {
	_, s := newSource(t)
	found, err := s.discover(t.Context(), config.SkillLimits{}, nil)
	clitest.Must(t, err)
	k := Skill{Entry: found.Entries[0], from: s}
	if text, err := k.Instructions(t.Context()); text != "from the node" || k.Skill.Source != catalog.SourceWorkspace {
		t.Errorf("read %q, %v from the source %s", text, err, k.Skill.Source)
	}
}
