package registrations

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

func meaning(text string) []float32 {
	if strings.Contains(text, "cat") || strings.Contains(text, "feline") {
		return []float32{1, 0}
	}
	return []float32{0, 1}
}

// vectors logs the size of each batch. Its model's name says how its batch interface behaves.
func vectors(api *goplugin.API) {
	log.SetFlags(0)
	batch := func(kind string, texts []string) (all [][]float32) {
		log.Print(kind, " of ", len(texts))
		for _, text := range texts {
			all = append(all, meaning(text))
		}
		return all
	}
	create := func(_ context.Context, a args) (any, error) {
		model := text(a[0], "model")
		job := func(_ context.Context, a args) (any, error) {
			var job struct {
				Chunks []struct {
					Text string `json:"text"`
				} `json:"chunks"`
			}
			err, texts := a.Decode(&job), []string{}
			for _, chunk := range job.Chunks {
				texts = append(texts, chunk.Text)
			}
			if model == "short" {
				texts = texts[1:]
			}
			return batch("job", texts), err
		}
		return object{
			"runtime": object{"batchEmbed": fn(job), "sourceWideBatchEmbed": model != "per-file"},
			"provider": object{
				"embed": fn(func(_ context.Context, a args) (any, error) { return meaning(text(a[0])), nil }),
				"embedBatch": fn(func(_ context.Context, a args) (any, error) {
					var texts []string
					err := a.Decode(&texts)
					return batch("inline", texts), err
				}),
				"close": fn(func(context.Context, args) (any, error) { return fmt.Fprintln(os.Stderr, "closed") }),
			},
		}, nil
	}
	api.Register("registerEmbeddingProvider", object{"id": "toy", "defaultModel": "per-file", "create": fn(create)})
}

func notesWithProvider(t *testing.T, search string) clitest.Files {
	t.Helper()
	files := configured(`{"memory": {"search": {"provider": "toy"`+search+`}}}`, hosttest.Folder(t, "vectors", `{"contracts": {"embeddingProviders": ["toy"]}}`))
	files["ws/memory/a.md"], files["ws/memory/b.md"] = "The dog barks.\n", "The cat sleeps.\n"
	return files
}

func TestBatchContracts(t *testing.T) {
	t.Parallel()
	const jobs = `, "remote": {"batch": {"enabled": true}}`
	for search, want := range map[string]string{
		``:                          "inline of 3",
		jobs:                        "job of 1, job of 1, job of 1",
		jobs + `, "model": "wide"`:  "job of 3",
		jobs + `, "model": "short"`: "job of 2, inline of 3",
	} {
		status, output := gatewaytest.New(t, notesWithProvider(t, search)).Run("search", "feline", "--workspace", "ws")
		var calls []string
		for line := range strings.Lines(output) {
			if _, call, ok := strings.Cut(line, "plugin vectors: "); ok {
				calls = append(calls, strings.TrimSpace(call))
			}
		}
		if status != 0 || strings.Join(calls, ", ") != want || !strings.Contains(output, "The cat sleeps") || strings.Contains(output, "dog") {
			t.Errorf("with %s: got %s, want the calls %s and only the cat", search, output, want)
		}
	}
}

func TestProviderOutlastsItsProcess(t *testing.T) {
	t.Parallel()
	files := notesWithProvider(t, "")
	g := gatewaytest.Start(t, files)
	search := func() {
		_, answer := g.Tool("memory_search", `{"query":"feline"}`)
		wantParts(t, answer, `"provider":"toy","model":"per-file"`, "memory/b.md")
	}
	search()
	killPlugin(t, g)
	search()
	g.Reconfigure(string(jsonrpc.Set(jsonrpc.Raw(files["openclaw.json"]), jsonrpc.Raw(`{"entries": {}}`), "skills")))
}
