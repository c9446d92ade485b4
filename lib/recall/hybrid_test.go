package recall

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ockit/lib/clitest"
	"ockit/lib/config"
	"ockit/lib/recall/embed"
)

// model is an endpoint that knows of animals and vehicles, and refuses poison.
type model struct {
	sync.Mutex
	batches []int            // the size of each request for notes
	padding int              // more dimensions
	broken  http.HandlerFunc // answers in its place
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.Lock()
	defer m.Unlock()
	if m.broken != nil {
		m.broken(w, r)
		return
	}
	var request struct {
		Model     string
		Input     []string
		InputType string `json:"input_type"`
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.Model != "m" || r.URL.Path != "/v1/embeddings" ||
		r.Header.Get("Authorization") != "Bearer sesame" || strings.Contains(strings.Join(request.Input, ""), "poison") {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if request.InputType == "passage" {
		m.batches = append(m.batches, len(request.Input))
	}
	var items []string
	for i, text := range slices.Backward(request.Input) {
		count := func(a, b string) int { return strings.Count(text, a) + strings.Count(text, b) }
		items = append(items, fmt.Sprintf(`{"index":%d,"embedding":[%d,%d,0.1%s]}`,
			i, count("cat", "kitten"), count("car", "vehicle"), strings.Repeat(",0", m.padding)))
	}
	fmt.Fprintf(w, `{"data":[%s]}`, strings.Join(items, ","))
}

func (m *model) set(change func()) {
	m.Lock()
	defer m.Unlock()
	change()
}

func (m *model) expectBatches(t *testing.T, want ...int) {
	t.Helper()
	m.Lock()
	defer m.Unlock()
	if !slices.Equal(m.batches, want) {
		t.Errorf("got batches of %v, want %v", m.batches, want)
	}
	m.batches = nil
}

func hybridRig(t *testing.T) (*rig, *model) {
	r, m := newRig(t, clitest.Files{"memory/a.md": "the cat sleeps", "memory/b.md": "the car is red, plate ZX81"}), &model{}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	r.opts.Settings.Endpoint = &embed.Endpoint{Provider: "p", Model: "m", BaseURL: server.URL + "/v1", APIKey: "sesame", DocumentInputType: "passage"}
	return r, m
}

func TestHybrid(t *testing.T) {
	r, m := hybridRig(t)
	for i := range 40 {
		r.save(clitest.Files{fmt.Sprintf("memory/filler/%d.md", i): fmt.Sprint("vehicle ", i)})
	}
	x := r.open()
	if got := r.expect(x, "kitten", "memory/a.md"); got.Provider != "p" || got.Warning != "" || got.Results[0].VectorScore < 0.99 {
		t.Errorf("got %+v", got)
	}
	m.expectBatches(t, 32, 10)
	if got := paths(r.search(x, "kitten ZX81")); !slices.Contains(got, "memory/b.md") {
		t.Errorf("an exact word was lost among meanings: %q", got)
	}

	r.save(clitest.Files{"memory/a.md": "", "memory/moved.md": "the cat sleeps", "memory/b.md": "a red car"})
	clitest.Must(t, x.Rebuild(t.Context()))
	r.expect(x, "kitten", "memory/moved.md")
	r.expect(r.open(), "kitten", "memory/moved.md")
	m.expectBatches(t, 1)
}

func TestOneRefusedNote(t *testing.T) {
	r, m := hybridRig(t)
	r.save(clitest.Files{"memory/c.md": "poison ivy"})
	x := r.open()
	r.expect(x, "poison", "memory/c.md")
	r.expect(x, "kitten", "memory/a.md")
	m.set(func() { m.batches = nil })
	r.expect(x, "kitten", "memory/a.md")
	m.expectBatches(t)
}

func TestAnotherModelUnderTheSameName(t *testing.T) {
	r, m := hybridRig(t)
	x := r.open()
	r.expect(x, "kitten", "memory/a.md")
	m.set(func() { m.padding = 1 })
	if got := r.expect(x, "cat", "memory/a.md"); got.Warning == "" {
		t.Error("no warning")
	}
	r.expect(x, "kitten", "memory/a.md")
}

func TestEndpointFails(t *testing.T) {
	reply := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	for want, broken := range map[string]http.HandlerFunc{
		"401 Unauthorized":   reply(401, "wrong key sesame"),
		"400 Bad Request":    reply(400, "no such model"),
		"429":                reply(429, ""),
		"307":                reply(307, ""),
		"not a list":         reply(200, "<html>"),
		"0 embeddings for 1": reply(200, `{"data":[]}`),
		"EOF":                func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(want, func(t *testing.T) {
			r, m := hybridRig(t)
			m.set(func() { m.broken = broken })
			x := r.open()
			got := r.expect(x, "cat", "memory/a.md")
			if got.Provider != "none" || !strings.Contains(got.Warning, want) || strings.Contains(got.Warning, "sesame") {
				t.Errorf("got %+v", got)
			}
			if done, _ := x.embedding(false); done != nil {
				<-done // the notes' own request fails too, and must not do so later
			}
			m.set(func() { m.broken = nil })
			if want != "400 Bad Request" { // which may be the question's own fault
				r.expect(x, "kitten") // the endpoint rests
			}
			x.embedder.mu.Lock()
			x.embedder.failedAt = time.Time{}
			x.embedder.mu.Unlock()
			r.expect(x, "kitten", "memory/a.md")
		})
	}
}

func TestOnlyBatchesFail(t *testing.T) {
	for want, items := range map[string]string{
		"wrong index 0":  `{"index":0,"embedding":[1]},{"index":0,"embedding":[1]}`,
		"unequal length": `{"embedding":[1]},{"embedding":[1,2]}`,
	} {
		t.Run(want, func(t *testing.T) {
			r, m := hybridRig(t)
			next := `{"embedding":[1]}` // for the question
			m.set(func() {
				m.broken = func(w http.ResponseWriter, _ *http.Request) {
					fmt.Fprintf(w, `{"data":[%s]}`, next)
					next = items
				}
			})
			if got := r.expect(r.open(), "cat", "memory/a.md"); !strings.Contains(got.Warning, want) {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestSettings(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "env")
	t.Setenv("MISTRAL_API_KEY", "")
	t.Setenv("OLLAMA_API_KEY", "")
	t.Setenv("HOME", t.TempDir())
	const box = `models: {providers: {box: {api: "ollama", baseUrl: "http://box.test/", apiKey: "own", headers: {A: "1"}}}},`
	for text, want := range map[string]string{
		``: "",
		`memory: {search: {provider: "none", remote: {baseUrl: "http://a.test"}}}`:      "",
		`memory: {search: {provider: "openai"}}`:                                        "https://api.openai.com/v1 text-embedding-3-small env map[]",
		`memory: {search: {provider: "openai", remote: {baseUrl: "http://a.test/v1"}}}`: "http://a.test/v1 text-embedding-3-small  map[]",
		`memory: {search: {provider: "ollama"}}`:                                        "http://127.0.0.1:11434/v1 nomic-embed-text  map[]",
		`memory: {search: {provider: "mistral"}}`:                                       "set MISTRAL_API_KEY",
		`memory: {search: {provider: "gemini"}}`:                                        "set memory.search.remote.baseUrl",
		`memory: {search: {provider: "openai", remote: {apiKey: {source: "env"}}}}`:     "as text",
		box + `memory: {search: {provider: "box"}}`:                                     "set memory.search.model",
		box + `memory: {search: {provider: "box", model: "m"}}`:                         "http://box.test/v1 m own map[A:1]",
		`memory: {search: {model: "m", remote: {baseUrl: "http://a.test", apiKey: "a", headers: {A: "1"}}}},
		 agents: {entries: {main: {memory: {search: {remote: {baseUrl: "http://b.test"}}}}}}`: "http://b.test m  map[]",
	} {
		cfg, err := config.Load(clitest.Tree(t, clitest.Files{"c.json": "{" + text + "}"}) + "/c.json")
		clitest.Must(t, err)
		s, err := SettingsOf(cfg, "")
		clitest.Must(t, err)
		got := ""
		if e := s.Endpoint; e != nil {
			got = fmt.Sprintf("%s %s %s %v", e.BaseURL, e.Model, e.APIKey, e.Headers)
		} else if s.Unusable != nil {
			got = s.Unusable.Error()
		}
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}
