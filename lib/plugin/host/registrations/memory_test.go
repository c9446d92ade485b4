package registrations

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jscompat"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/plugin/host/memory"
)

// shelf is a companion: it has a corpus and lines for the prompt, and shows what it sees of the active memory.
func shelf(api *goplugin.API) {
	api.Register("registerMemoryCorpusSupplement", object{
		"search": fn(func(_ context.Context, a args) (any, error) {
			if text(a[0], "query") == "backup fails" {
				return nil, errors.New("the shelf is down")
			}
			return []object{{"corpus": "wiki", "path": "low.md", "score": 2}, {"corpus": "wiki", "path": text(a[0], "agentId") + ".md", "score": 30}}, nil
		}),
		"get": fn(func(_ context.Context, a args) (any, error) {
			if text(a[0], "lookup") != "page" {
				return false, nil
			}
			return object{"corpus": "wiki", "path": "page", "content": "from line " + text(a[0], "fromLine")}, nil
		}),
	})
	prepared := 0
	api.Register("registerMemoryPromptPreparation", fn(func(_ context.Context, a args) (any, error) {
		prepared++
		return []any{fmt.Sprint("prepared ", prepared, " for ", text(a[0], "agentSessionKey")), 7}, nil
	}))
	api.Register("registerMemoryPromptSupplement", returning([]string{"replaced"}))
	api.Register("registerMemoryPromptSupplement", returning([]string{"supplement"}))
	api.Register("registerGatewayMethod", "shelf.artifacts", fn(func(ctx context.Context, _ args) (any, error) {
		return api.Call(ctx, "sdk.memory-host-core.listActiveMemoryPublicArtifacts")
	}))
	api.Register("registerGatewayMethod", "shelf.search", fn(func(ctx context.Context, a args) (any, error) {
		var got struct {
			Manager struct {
				Search goplugin.Callback `json:"search"`
			} `json:"manager"`
		}
		raw, err := api.Call(ctx, "sdk.memory-host-search.getActiveMemorySearchManager", object{"agentId": text(a[0], "params", "agentId")})
		if err != nil || jscompat.Parse(raw, &got) != nil {
			return nil, err
		}
		return api.CallBack(ctx, got.Manager.Search, "backup")
	}))
}

// vault has the memory capability.
func vault(api *goplugin.API) {
	artifact := memory.Artifact{Kind: "fact", WorkspaceDir: "/v", RelativePath: "a.md", AbsolutePath: "/v/a.md", ContentType: "markdown"}
	hits := []object{{"path": "fact.md", "source": "memory"}, {"path": "private.jsonl", "source": "sessions"}}
	api.Register("registerMemoryCapability", object{
		"promptBuilder":     returning([]string{"capability"}),
		"flushPlanResolver": returning(object{"forceFlushTranscriptBytes": 1, "prompt": "Save it.", "model": "test/pinned", "relativePath": "memory/plan.md"}),
		"runtime":           object{"getMemorySearchManager": returning(object{"manager": object{"search": returning(hits)}})},
	})
	api.Register("registerMemoryCapability", object{"publicArtifacts": object{"listArtifacts": returning([]any{object{"kind": "malformed"}, artifact})}})
}

func TestCorpusAndCoreMemory(t *testing.T) {
	t.Parallel()
	files := configured(`{"agents": {"list": [{"id": "main"}, {"id": "other"}]}}`, hosttest.Folder(t, "shelf", ""))
	files["ws/memory/2027-01-02.md"] = "Tea.\n"
	g := gatewaytest.Start(t, files)
	admin := g.Operator()
	for _, c := range [][3]string{
		{"memory_search", `{"query":"backup","corpus":"wiki","maxResults":1}`, `"results":[{"corpus":"wiki","path":"main.md","score":30}]`},
		{"memory_search", `{"query":"backup","corpus":"all"}`, `"citation":"MEMORY.md#L1"},{"corpus":"wiki","path":"main.md"`},
		{"memory_search", `{"query":"backup"}`, `"citation":"MEMORY.md#L1"}]`},
		{"memory_search", `{"query":"backup fails","corpus":"all"}`, "Not every corpus was searched: plugin shelf: the shelf is down"},
		{"memory_get", `{"path":"page","corpus":"all","from":3}`, `"text":"from line 3"`},
		{"memory_get", `{"path":"MEMORY.md","corpus":"all"}`, "Friday"},
		{"memory_get", `{"path":"MEMORY.md","corpus":"wiki"}`, "not_found"},
	} {
		_, answer := g.Tool(c[0], c[1])
		wantParts(t, answer, c[2])
	}
	wantParts(t, admin.Must("tools.invoke", `{"name":"memory_search","agentId":"other","args":{"query":"x","corpus":"wiki"}}`), "other.md")
	wantParts(t, admin.Must("shelf.artifacts", `{}`),
		`"kind":"memory-root"`, `"absolutePath":"`+g.Root+`/ws/memory/2027-01-02.md","agentIds":["main"]`)
	wantParts(t, admin.Must("shelf.search", `{"agentId":"main"}`), "Friday")
	_, err := admin.Try("shelf.search", `{}`)
	wantParts(t, fmt.Sprint(err), "without an agent id")
}

func TestCorpusIsClosedWithoutAnAgent(t *testing.T) {
	t.Parallel()
	h := host.New(host.Options{StateDir: t.TempDir()})
	defer h.Close()
	clitest.Must(t, h.Load(hosttest.Config(t, "", hosttest.Folder(t, "shelf", ""))))
	_, searching := memory.Search(t.Context(), h, memory.Scope{}, "backup", 1)
	_, getting := memory.Get(t.Context(), h, memory.Scope{}, memory.Lookup{Path: "page"})
	if lines := memory.Prompt(t.Context(), h, memory.Scope{}, nil, ""); !errors.Is(searching, memory.ErrNoAgent) || !errors.Is(getting, memory.ErrNoAgent) || lines != nil {
		t.Errorf("got %v, %v and %q", searching, getting, lines)
	}
}

func TestMemoryCapability(t *testing.T) {
	t.Parallel()
	model := modeltest.Start(func(r *modeltest.Request) modeltest.Reply {
		if strings.Contains(r.Last(), "Save it.") || r.Last() == "one" {
			return modeltest.Call("memory_append", `{"text":"saved by `+r.Model+`"}`)
		}
		return modeltest.Say("done")
	})
	defer model.Close()
	paths := fmt.Sprintf("[%q, %q]", hosttest.Folder(t, "shelf", ""), hosttest.Folder(t, "vault", `{"kind":"memory"}`))
	g := gatewaytest.Start(t, clitest.Files{"openclaw.json": `{plugins: {slots: {memory: "vault"}, load: {paths: ` + paths + `}}, ` + model.Config(100000, "") + `}`})
	admin := g.Operator()
	if got := admin.Must("shelf.artifacts", `{}`); strings.Contains(got, "malformed") || !strings.Contains(got, "/v/a.md") {
		t.Errorf("the artifacts are %s", got)
	}
	if got := admin.Must("shelf.search", `{"agentId":"main"}`); got != `[{"path":"fact.md","source":"memory"}]` {
		t.Errorf("the hits are %s", got)
	}
	if status, _ := g.Tool("memory_search", `{"query":"x"}`); status != 404 {
		t.Errorf("the built-in search answered %d", status)
	}

	for _, message := range []string{"one", "two"} {
		if status, output := g.Run("agent", message); status != 0 {
			t.Fatal(output)
		}
	}
	for _, r := range model.Requests()[:2] {
		wantParts(t, r.Messages[0].Content, "capability\nsupplement\nprepared 1 for agent:main:main")
	}
	saved, err := os.ReadFile(g.Root + "/ws/memory/plan.md")
	clitest.Must(t, err)
	wantParts(t, string(saved), "saved by pinned")
}
