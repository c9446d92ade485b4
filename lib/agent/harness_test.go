package agent_test

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"ockit/lib/agent"
	"ockit/lib/agent/backend/backendtest"
	"ockit/lib/agent/modeltest"
	"ockit/lib/clitest"
	"ockit/lib/config"
	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/session"
	"ockit/lib/tools/kit"
)

func TestMain(m *testing.M) {
	hosttest.Main(map[string]func(*goplugin.API){"helper": helperPlugin})
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker")
}

// rig is a runner in this process, with a scripted model and a scratch workspace.
type rig struct {
	*testing.T
	*agent.Runner
	root     string
	model    *modeltest.Server
	sessions *session.Store
	hooks    *hooks.Runner
	handlers []hooks.Handler

	mu     sync.Mutex
	events []agent.Event
}

// setup is what a test changes of the usual rig.
type setup struct {
	tokens   int
	defaults string // more keys of agents.defaults
	top      string // more keys of the file
	files    clitest.Files
}

func newRig(t *testing.T, answer func(*modeltest.Request) modeltest.Reply, s setup) *rig {
	t.Parallel()
	r := &rig{T: t, model: modeltest.Start(answer)}
	t.Cleanup(r.model.Close)
	r.root = clitest.Tree(t, clitest.Files{"ws/": "", "openclaw.json": "{" + r.model.Config(cmp.Or(s.tokens, 100_000), s.defaults) + "," + s.top + "}"})
	clitest.Write(t, r.root, s.files)
	cfg, err := config.Load(r.root + "/openclaw.json")
	clitest.Must(t, err)
	k, err := kit.New(cfg, kit.Options{Workspace: r.root + "/ws", StateDir: r.root + "/state"})
	clitest.Must(t, err)
	r.sessions, r.hooks = session.NewStore(r.root+"/state"), k.Hooks()
	r.Runner = agent.New(cfg, agent.Options{Kit: k, Sessions: r.sessions, Observe: func(e agent.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}})
	t.Cleanup(func() {
		r.Close(0)
		clitest.Must(t, errors.Join(k.Close(), r.sessions.Close()))
	})
	return r
}

// on adds a handler, whose result is JSON or "".
func (r *rig) on(hook hooks.Name, handle func(event, scope jsonrpc.Raw) string) {
	r.handlers = append(r.handlers, hooks.Handler{Hook: hook, Run: func(_ context.Context, event, scope jsonrpc.Raw) (jsonrpc.Raw, error) {
		if result := handle(event, scope); result != "" {
			return jsonrpc.Raw(result), nil
		}
		return nil, nil
	}})
	r.hooks.Set([]hooks.Plugin{{ID: "probe", Handlers: r.handlers}})
}

func (r *rig) returns(hook hooks.Name, result string) {
	r.on(hook, func(_, _ jsonrpc.Raw) string { return result })
}

func (r *rig) start(req agent.Request) *agent.Run {
	r.Helper()
	run, err := r.Start(req, nil)
	clitest.Must(r, err)
	return run
}

func (r *rig) send(message string) agent.Outcome {
	r.Helper()
	return r.start(agent.Request{Message: message, Authorized: true}).Wait()
}

// say runs a turn that must succeed, and returns its reply.
func (r *rig) say(message string) string {
	r.Helper()
	o := r.send(message)
	if o.Status != agent.OK {
		r.Fatalf("%.40q ended with %+v", message, o)
	}
	return o.Text
}

func (r *rig) lastRequest() *modeltest.Request {
	all := r.model.Requests()
	return all[len(all)-1]
}

// transcript returns the main session, a message a line.
func (r *rig) transcript() string {
	r.Helper()
	s, _, err := r.sessions.Get(r.Context(), "agent:main:main")
	clitest.Must(r, err)
	messages, err := r.sessions.Transcript(r.Context(), s, 1000)
	clitest.Must(r, err)
	var lines []string
	for _, m := range messages {
		lines = append(lines, strings.Join(strings.Fields(m.Render()), " "))
	}
	return strings.Join(lines, "\n")
}

// streamed returns a field of each event of a stream.
func (r *rig) streamed(stream, field string) (values []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e.Stream == stream {
			values = append(values, jsonrpc.Text(jsonrpc.Get(e.Data, field)))
		}
	}
	return values
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

var has = backendtest.Has

// stall is a model that says nothing to "wait" until its client gives up, and echoes the rest.
func stall(r *modeltest.Request) modeltest.Reply {
	if strings.HasSuffix(r.Last(), "wait") {
		<-r.Context.Done()
	}
	return modeltest.Echo(r)
}

func (r *rig) awaitRequests(count int) {
	r.Helper()
	clitest.Eventually(r.T, "the model is asked", func() bool { return len(r.model.Requests()) >= count })
}
