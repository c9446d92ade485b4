// Package program is what the backends that run another program have in common: its environment, the text of
// its prompt, and the MCP server through which it calls our tools.
package program

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"ockit/lib/agent/backend"
	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/proc"
	"ockit/lib/session"
)

const (
	// MaxLine is the size limit of one record of a program's output, and of its answer. It is the ACP SDK's.
	MaxLine = 10<<20 - 1
	// maxComplaint bounds what an error quotes of a program's words.
	maxComplaint = 1000
)

// Env returns our environment without the cleared variables and the gateway's own secrets, and then with some set.
func Env(cleared []string, set ...map[string]string) []string {
	cleared = append([]string{"OPENCLAW_GATEWAY_TOKEN", "OPENCLAW_GATEWAY_PASSWORD"}, cleared...)
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(cleared, name)
	})
	for _, values := range set {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			env = append(env, name+"="+values[name])
		}
	}
	return env
}

// Prompt returns the text for a program. A fresh session is told the conversation so far, and any other only the
// messages that had no answer. Each part follows a label in prose, so that a message which begins with a path
// or a dash is never taken for a command or an option.
func Prompt(a *backend.Attempt, system string, fresh bool) string {
	unseen := a.History
	for i, m := range a.History {
		if !fresh && m.Role != session.User {
			unseen = a.History[i+1:]
		}
	}
	var text strings.Builder
	section := func(label, body string) {
		if body != "" {
			fmt.Fprintf(&text, "%s:\n\n%s\n\n", label, body)
		}
	}
	section("Instructions for this conversation", system)
	section("Earlier in this conversation", recount(unseen, a.Budget*2)) // about half of the budget, in bytes
	section("The user's message", a.Prompt)
	return strings.TrimSuffix(text.String(), "\n\n")
}

// recount renders the last messages that fit in some bytes.
func recount(messages []session.Message, room int) string {
	var texts []string
	for i, m := range slices.Backward(messages) {
		text := m.Render()
		if room -= len(text); room < 0 {
			texts = append(texts, "("+cli.Count(i+1, "earlier message")+" left out)")
			break
		}
		texts = append(texts, text)
	}
	slices.Reverse(texts)
	return strings.Join(texts, "\n\n")
}

// Ended describes the end of a program, with the last that it said.
func Ended(name string, exit proc.Exit, said string) error {
	if said = strings.TrimSpace(said); said == "" {
		return fmt.Errorf("%s ended with status %s", name, exit)
	}
	return fmt.Errorf("%s ended with status %s: %s", name, exit, jscompat.Decode([]byte(said[max(0, len(said)-maxComplaint):])))
}
