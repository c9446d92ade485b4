package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ockit/lib/agent/modeltest"
	"ockit/lib/wire"
)

const (
	// agentConfig keeps the real Gateway off the network, and from turns of its own, and has it offer
	// memory_get directly. Both sides read it.
	agentConfig = `{gateway: {mode: "local", bind: "loopback", auth: {mode: "token", token: "bench"}}, update: {checkOnStart: false},
		discovery: {mdns: {mode: "off"}}, memory: {search: {provider: "none"}}, tools: {toolSearch: false},
		models: {catalogRefresh: {enabled: false}, providers: {test: {baseUrl: "%s/v1", api: "openai-completions", apiKey: "bench",
			models: [{id: "model", name: "Model", contextWindow: 200000}]}}},
		agents: {defaults: {workspace: %q, model: "test/model", heartbeat: {every: "0m"}}}}`
	// A long conversation has this many exchanges of longWords words: about 50,000 tokens.
	longTurns = 5
	longWords = 8000
)

// instantModel calls memory_get if it is asked to, and otherwise answers at once.
func instantModel(r *modeltest.Request) modeltest.Reply {
	for _, m := range slices.Backward(r.Messages) { // the real Gateway may add a message of its own after the user's
		switch {
		case m.Role == "tool":
			return modeltest.Say(strings.Join(strings.Fields(m.Content), " "))
		case m.Role == "user" && strings.Contains(m.Content, "Read the note."):
			return modeltest.Call("memory_get", `{"path":"memory/kettle.md"}`)
		case m.Role != "user":
			return modeltest.Say("Hello, and what can I do for you today?")
		}
	}
	return modeltest.Say("Hello.")
}

// agentSuite times whole turns with a model that takes no time, so all of it is overhead.
func agentSuite(dir string) error {
	model := modeltest.Start(instantModel)
	defer model.Close()
	var sides [2]serveFigures
	for i, argv := range [][]string{ourGateway(), realGateway()} {
		home := fmt.Sprintf("%s/agent-%d", dir, i)
		for path, text := range map[string]string{
			".openclaw/openclaw.json":   fmt.Sprintf(agentConfig, model.URL, home+"/ws"),
			"ws/AGENTS.md":              strings.Repeat("Be brief, and say what you checked.\n", 100),
			"ws/memory/kettle.md":       "The kettle is green.\n",
			"ws/skills/kettle/SKILL.md": "---\nname: kettle\ndescription: Descales a kettle.\n---\nUse vinegar.\n",
		} {
			if err := writeFile(home+"/"+path, text); err != nil {
				return err
			}
		}
		if err := withGateway(argv, home, sides[i].converse); err != nil {
			return err
		}
	}
	sides[0].printBeside(sides[1], "A turn with an instant model")
	return nil
}

func (f *serveFigures) converse(g *gateway) error {
	conn, err := g.operator(nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	talk := &conversation{conn: conn}
	began := time.Now()
	if err := talk.turn("first", "Hello.", "Hello"); err != nil {
		return err
	}
	f.times = []timing{{"the first after a start", time.Since(began)}}
	for range longTurns {
		if err := talk.turn("long", strings.Repeat("word ", longWords), "Hello"); err != nil {
			return err
		}
	}
	for _, c := range []struct{ work, session, message, want string }{
		{"in a short conversation", "short", "Hello.", "Hello"},
		{"with a call of `memory_get`", "tool", "Read the note.", "green"},
		{"after 50,000 tokens", "long", "Hello.", "Hello"},
	} {
		wall, err := medianOf(func(run int) error {
			if c.session != "long" { // a new one now and then, so that the quicker side's is no longer
				return talk.turn(fmt.Sprint(c.session, run/minRuns), c.message, c.want)
			}
			return talk.turn(c.session, c.message, c.want)
		})
		if err != nil {
			return err
		}
		f.times = append(f.times, timing{c.work, wall})
	}
	f.footprints = []footprint{weighTree("memory after those turns", g.pid)}
	return nil
}

// conversation runs turns as a client of either gateway does.
type conversation struct {
	conn  *wire.Conn
	turns int
}

// turn sends a message, and waits for a reply that holds want.
func (c *conversation) turn(session, message, want string) error {
	c.turns++
	id := fmt.Sprint("turn-", c.turns)
	if err := ask(c.conn, "agent", map[string]string{"message": message, "sessionKey": "agent:main:" + session, "idempotencyKey": id}, "accepted"); err != nil {
		return err
	}
	return ask(c.conn, "agent.wait", map[string]any{"runId": id, "timeoutMs": gatewayPatience.Milliseconds()}, want)
}
