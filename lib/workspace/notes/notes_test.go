package notes_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/worker"
	"ockit/lib/workspace"
	"ockit/lib/workspace/notes"
)

func TestMain(m *testing.M) { clitest.Main(m, "oc-memory-worker", "oc-skills-worker") }

// eachWay runs test with our worker's streams, and with only the wire forms that a node carries.
func eachWay(t *testing.T, test func(t *testing.T, c *notes.Client)) {
	for _, way := range []string{"streams", "wire"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			root := clitest.Tree(t, clitest.Files{
				"ws/MEMORY.md": "one\ntwo\n", "ws/AGENTS.md": "x", "shared/a.md": "a", "shared/b.md": "b", "secret.md": "x",
			})
			extra := []api.ExtraPath{{Path: "../shared", Pattern: "a*"}}
			ws, err := workspace.Open(root+"/ws", notes.Roots(root+"/ws", extra))
			clitest.Must(t, err)
			defer ws.Close()
			c, err := notes.Local(ws, extra)
			if clitest.Must(t, err); way == "wire" {
				c.Streams = nil
			}
			test(t, c)
		})
	}
}

func TestOperations(t *testing.T) {
	eachWay(t, func(t *testing.T, c *notes.Client) {
		if before, err := c.Append(t.Context(), "MEMORY.md", "three\n"); before != 2 || err != nil {
			t.Errorf("append: %d, %v", before, err)
		}
		if got, err := c.List(t.Context()); !slices.Equal(got, []string{"MEMORY.md", "../shared/a.md"}) {
			t.Errorf("list: %q, %v", got, err)
		}
		for selection, want := range map[notes.Selection]string{
			{Path: "MEMORY.md", From: 3}: `{"status":"ok","text":"three","path":"MEMORY.md","from":3,"lines":1}`,
			{Path: "MEMORY.md", From: 9}: `{"status":"ok","text":"","path":"MEMORY.md","from":9,"lines":0}`,
			{Path: "../shared/a.md"}:     `{"status":"ok","text":"a","path":"../shared/a.md","from":1,"lines":1}`,
			{Path: "USER.md"}:            `{"status":"not_found","text":"","path":"USER.md"}`,
		} {
			excerpt, err := c.Read(t.Context(), selection)
			if got, _ := jscompat.Stringify(excerpt); string(got) != want {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
		}
		_, err := c.Read(t.Context(), notes.Selection{Path: "AGENTS.md"})
		if e, ok := errors.AsType[*worker.Error](err); !ok || e.Code != "MEMORY_PATH_NOT_ALLOWED" {
			t.Errorf("got %v", err)
		}
	})
}

func TestBatches(t *testing.T) {
	eachWay(t, func(t *testing.T, c *notes.Client) {
		paths := []string{"USER.md", "../secret.md"}
		for i := range 100 {
			paths = append(paths, fmt.Sprintf("memory/%d.md", i))
			clitest.Write(t, c.Dir, clitest.Files{paths[i+2]: paths[i+2]})
		}
		versions, err := c.Inspect(t.Context(), paths)
		clitest.Must(t, err)
		documents, err := c.ReadForIndexing(t.Context(), paths)
		clitest.Must(t, err)
		if versions[0].Result != nil || documents[0].Error.Code != "not-found" || documents[1].Error.Code != "outside-workspace" {
			t.Errorf("got %v and %v", versions[:2], documents[:2])
		}
		for i := 2; i < len(paths); i++ {
			if documents[i].Result.Content != paths[i] || versions[i].Result.Hash != jscompat.Hash([]byte(paths[i])) {
				t.Errorf("%s: got %v and %v", paths[i], versions[i], documents[i])
			}
		}
	})
}

func TestWatch(t *testing.T) {
	eachWay(t, func(t *testing.T, c *notes.Client) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		ready, want := false, notes.Event{Kind: notes.Change, Path: "../shared/a.md"}
		err := c.Watch(ctx, func(e notes.Event) {
			if e.Kind == notes.Ready || e.Kind == notes.Available {
				ready = true
				clitest.Write(t, c.Dir, clitest.Files{"../shared/a.md": "edited"})
			} else if ready && e == want {
				stop()
			}
		})
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
