package cli_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"ockit/lib/agent/backend"
	"ockit/lib/agent/backend/backendtest"
	"ockit/lib/agent/cli"
	"ockit/lib/clitest"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/hosttest"
	"ockit/lib/session"
)

var has = backendtest.Has

type object = map[string]any

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "program" {
		program(os.Args[2:])
		return
	}
	hosttest.Main(map[string]func(*goplugin.API){"backends": backends})
	m.Run()
}

// program answers with all that it was given. It obeys the last word of its prompt.
func program(args []string) {
	stdin, _ := io.ReadAll(os.Stdin)
	var report strings.Builder
	fmt.Fprintf(&report, "%q stdin=%q staged=%s home=%s", args, stdin, os.Getenv("STAGED"), os.Getenv("HOME"))
	for i, arg := range args[:len(args)-1] {
		text, _ := os.ReadFile(args[i+1]) // most are no files
		server := jsonrpc.Get(text, "mcpServers", "openclaw")
		switch arg {
		case "--system":
			fmt.Fprintf(&report, " system=%s", text)
		case "--mcp-config":
			url, authorization := jsonrpc.Text(jsonrpc.Get(server, "url")), jsonrpc.Text(jsonrpc.Get(server, "headers", "Authorization"))
			header := http.Header{"Authorization": {os.ExpandEnv(authorization)}}
			fmt.Fprintf(&report, " stranger=%s tool=%s", backendtest.CallEcho(url, nil), backendtest.CallEcho(url, header))
		}
	}
	switch prompt := args[len(args)-1]; {
	case strings.HasSuffix(prompt, "hang"):
		time.Sleep(time.Hour)
	case slices.Contains(args, "--resume") && strings.Contains(prompt, "fail: "):
		fmt.Fprint(os.Stderr, prompt)
		os.Exit(1)
	}
	fmt.Printf("a banner\n{\n\"session_id\": \"native\", \"result\": %s}\n", jsonrpc.Quote(report.String()))
}

// backends registers a backend for each way of declaring one.
func backends(api *goplugin.API) {
	self, _ := os.Executable()
	register := func(id string, config, rest object) {
		full := object{"command": self, "args": []string{"program"}, "output": "json"}
		maps.Copy(full, config)
		rest["id"], rest["config"] = id, full
		api.Register("registerCliBackend", rest)
	}
	function := func(f func(first jsonrpc.Raw) any) goplugin.Func {
		return func(_ context.Context, args goplugin.Args) (any, error) { return f(append(args, nil)[0]), nil }
	}
	prepare := func(enforced bool) goplugin.Func {
		return function(func(ctx jsonrpc.Raw) any {
			dir := jsonrpc.Text(jsonrpc.Get(ctx, "workspaceDir"))
			return object{
				"env": object{"STAGED": string(jsonrpc.Get(ctx, "contextTokenBudget"))}, "clearEnv": []string{"HOME"}, "toolAvailabilityEnforced": enforced,
				"cleanup": function(func(jsonrpc.Raw) any { return os.WriteFile(dir+"/cleaned", nil, 0o600) }),
			}
		})
	}
	register("full", object{
		"resumeArgs": []string{"program", "--resume", "{sessionId}"}, "sessionArgs": []string{"--session", "{sessionId}"},
		"modelArg": "--model", "systemPromptFileArg": "--system", "freshSessionRecovery": "invalidated-only", "serialize": true,
	}, object{
		"bundleMcp": true, "nativeToolMode": "selectable", "toolAvailabilityEnforcement": "execution-args", "prepareExecution": prepare(false),
		"normalizeConfig":       function(func(c jsonrpc.Raw) any { return jsonrpc.Set(c, jsonrpc.Quote("large-2"), "modelAliases", "large") }),
		"transformSystemPrompt": function(func(ctx jsonrpc.Raw) any { return strings.ToUpper(jsonrpc.Text(jsonrpc.Get(ctx, "systemPrompt"))) }),
		"resolveExecutionArgs": function(func(ctx jsonrpc.Raw) any {
			exact := strings.ReplaceAll(string(jsonrpc.Get(ctx, "toolAvailability")), `"`, "")
			return jsonrpc.Array(append(slices.Collect(jsonrpc.Elements(jsonrpc.Get(ctx, "baseArgs"))), jsonrpc.Get(ctx, "executionMode"), jsonrpc.Quote(exact)))
		}),
	})
	register("plain", object{"args": []string{"program", "-p", "{prompt}"}}, object{})
	register("hasty", object{"reliability": object{"watchdog": object{"fresh": object{"maxMs": 50}}}}, object{})
	register("toolless", nil, object{"nativeToolMode": "none"})
	register("aside", nil, object{"nativeToolMode": "always-on", "sideQuestionToolMode": "disabled"})
	register("undeclared", nil, object{"nativeToolMode": "selectable", "prepareExecution": prepare(true)})
	register("unconfirmed", nil, object{"nativeToolMode": "selectable", "toolAvailabilityEnforcement": "prepare-execution", "prepareExecution": prepare(false)})
	register("confirmed", nil, object{"nativeToolMode": "selectable", "toolAvailabilityEnforcement": "prepare-execution", "prepareExecution": prepare(true)})
	register("argless", nil, object{
		"nativeToolMode": "selectable", "toolAvailabilityEnforcement": "execution-args", "resolveExecutionArgs": function(func(jsonrpc.Raw) any { return nil }),
	})
	register("settings", object{
		"command": "sh", "args": []string{"-c", `cat "$GEMINI_CLI_SYSTEM_SETTINGS_PATH"`}, "output": "text",
		"env": object{"GEMINI_CLI_SYSTEM_SETTINGS_PATH": "testdata/gemini.json"},
	}, object{"bundleMcp": true, "bundleMcpMode": "gemini-system-settings"})
	register("transport", nil, object{"prepareExecution": function(func(jsonrpc.Raw) any { return object{"execute": prepare(true)} })})
	printer := func(output string) object {
		return object{"command": "cat", "args": []string{"printed"}, "input": "stdin", "output": output}
	}
	register("text", printer("text"), object{})
	register("jsonl", printer("jsonl"), object{"parseJsonlEvent": function(func(line jsonrpc.Raw) any {
		if text, own := strings.CutPrefix(jsonrpc.Text(line), "own:"); own {
			return object{"kind": "text", "text": text}
		}
		return nil
	})})
}

type rig struct {
	*testing.T
	plugins *host.Host
	host    backendtest.Host
	dir     string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, plugins: host.New(host.Options{StateDir: t.TempDir()}), dir: t.TempDir()}
	t.Cleanup(r.plugins.Close)
	clitest.Must(t, r.plugins.Load(hosttest.Config(t, "", hosttest.Folder(t, "backends", ""))))
	return r
}

func (r *rig) attempt(prompt string) *backend.Attempt {
	return r.host.Attempt(r.dir, prompt, session.NewMessage(session.Assistant, "old answer"), session.NewMessage(session.User, "unanswered"))
}

// answer returns the text of the answer, or of the error.
func (r *rig) answer(id string, a *backend.Attempt) string {
	r.Helper()
	b, found, err := new(cli.Registry).Find(r.plugins, id, "large")
	if !found || err != nil {
		r.Fatalf("no backend %s: %v", id, err)
	}
	answer, err := b.Answer(r.Context(), a)
	if err != nil {
		return "error: " + err.Error()
	}
	return answer.Text()
}

func TestFreshAndResumedRuns(t *testing.T) {
	r := newRig(t)
	has(t, r.answer("full", r.attempt("one")), `"--strict-mcp-config" "agent" "" "--model" "large-2" "--system"`, `"--session" "`,
		"old answer", "system=BE BRIEF.", "staged=8000 home= ", "401", `tool={"from":"outside"}`)
	has(t, fmt.Sprint(clitest.Read(t, r.dir)), "cleaned")
	has(t, r.answer("full", r.attempt("two")), `["--resume" "native"`, "unanswered", "!old answer", "!system=", `!"--session"`)
}

func TestResumeThatFails(t *testing.T) {
	r := newRig(t)
	r.answer("full", r.attempt("one"))
	toolless := func(prompt string) *backend.Attempt {
		a := r.attempt(prompt)
		a.Tools = nil
		return a
	}
	has(t, r.answer("full", toolless("fail: no conversation found")), "old answer", "!--resume", "!error: ")
	has(t, r.answer("full", toolless("fail: quota")), "error: ", "status 1", "quota")
	has(t, r.answer("full", r.attempt("fail: no conversation found")), "error: ") // a tool has acted
}

func TestPromptStaysText(t *testing.T) {
	r := newRig(t)
	has(t, r.answer("plain", r.attempt("--yolo {sessionId} $HOME")), `["-p" "Instructions for`, "Be brief.", `\n\n--yolo {sessionId} $HOME"]`)
	has(t, r.answer("plain", r.attempt(strings.Repeat("x", 200_000))), `["-p" ""] stdin="Instructions`)
	has(t, r.answer("plain", r.attempt("a\x00b")), `["-p" ""]`, `a\x00b`)
}

func TestRestrictionFailsClosed(t *testing.T) {
	r := newRig(t)
	for id, want := range map[string][2]string{ // of a restricted turn, and of a side question
		"full":        {`"agent" "{native:[],openClaw:[echo]}"`, `"side-question" "{native:[],openClaw:[]}"`},
		"confirmed":   {"!error: ", "!error: "},
		"toolless":    {"!error: ", "!error: "},
		"aside":       {"has not declared", "!error: "},
		"plain":       {"has not declared", "has not declared"},
		"undeclared":  {"has not declared", "has not declared"},
		"unconfirmed": {"did not confirm", "did not confirm"},
		"argless":     {"returned no arguments", "returned no arguments"},
	} {
		a := r.attempt("hello")
		a.Restricted = true
		has(t, id+": "+r.answer(id, a), want[0])
		a.Aside, a.Tools = true, nil
		has(t, id+": "+r.answer(id, a), want[1])
	}
}

func TestGeminiKeepsItsOtherSettings(t *testing.T) {
	r := newRig(t)
	has(t, r.answer("settings", r.attempt("hello")), `"run_shell_command"`, `"allowed":["openclaw"]`, `"Bearer ${OPENCLAW_MCP_TOKEN}"`)
}

func TestOwnTransportIsNotSkipped(t *testing.T) {
	r := newRig(t)
	has(t, r.answer("transport", r.attempt("hello")), "which ockit cannot run")
}

func TestWatchdog(t *testing.T) {
	r := newRig(t)
	has(t, r.answer("hasty", r.attempt("hang")), "printed nothing for 50ms")
}

func TestDialects(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ backend, printed, answer, log string }{
		{"text", "two\nlines", "two\nlines", "say two\n|say lines\n"},
		{"jsonl", "own:hi\nchatter", "hi", "say hi"},
		{"jsonl", "chatter", `error: cat printed no answer in the form "jsonl"`, ""},
		{"jsonl", `{"type":"stream_event","event":{"delta":{"text":"look"}}}
			{"type":"assistant","message":{"content":[{"type":"text","text":"look"},{"type":"tool_use","id":"a","name":"Bash"}]}}
			{"type":"assistant","parent_tool_use_id":"a","message":{"content":[{"type":"tool_use","id":"b","name":"Read"}]}}
			{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a","is_error":true}]}}
			{"type":"result","result":"claude"}`, "claude", "say look|tool start Bash false|tool result Bash true"},
		{"jsonl", `{"type":"result","is_error":true,"errors":["no credit"]}`, "error: cat ended with status 0: no credit", ""},
		{"jsonl", `{"type":"message","role":"user","content":"hello"}
			{"type":"message","role":"assistant","content":"look"}
			{"type":"tool_use","tool_id":"a","tool_name":"mcp_openclaw_echo"}
			{"type":"message","role":"assistant","content":"gemini"}
			{"type":"result","status":"success"}`, "gemini", "say look|say gemini"},
		{"jsonl", `{"type":"item.completed","item":{"type":"agent_message","text":"codex"}}
			{"type":"turn.completed"}`, "codex", "say codex\n"},
		{"jsonl", `{"type":"turn.failed","error":{"message":"refused"}}`, "error: cat ended with status 0: refused", ""},
	} {
		clitest.Write(t, r.dir, clitest.Files{"printed": c.printed})
		if got := r.answer(c.backend, r.attempt("hello")); got != c.answer || r.host.Log() != c.log {
			t.Errorf("%s\ngave %q after %q", c.printed, got, r.host.Log())
		}
	}
}
