package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"ockit/lib/codemode"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

const cellsDir = "cmd/oc-codemode/testdata/cells/"

var timedCells = []string{
	"trivial", "tool-roundtrips", "tool-fanout", "tool-large", "json-5mb", "cpu-fib", "cpu-loop", "cpu-regex", "cpu-concat", "cpu-report",
}

func codemodeSuite(dir string) error {
	plugin, config := filepath.Join(dir, "plugin"), filepath.Join(dir, "mcp.json")
	if out, err := exec.Command("oc-codemode", "plugin", plugin).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	modules := filepath.Join(os.Getenv("OPENCLAW_DIR"), "node_modules")
	if err := os.Symlink(modules, filepath.Join(dir, "node_modules")); err != nil {
		return err
	}
	if err := writeFile(config, `{"mcpServers":{"fixture":{"command":"mcp-fixture"}}}`); err != nil {
		return err
	}
	inNode := func(folder string) []string {
		return []string{os.Getenv("NODE"), "scripts/bench.d/codemode.mjs", folder + "/code-mode-executor-api.js"}
	}
	runners := []*cellRunner{
		{name: "Bundled executor", argv: inNode(modules + "/openclaw/dist/extensions/code-mode-quickjs"), run: (*cellRunner).inNode},
		{name: "Our plugin", argv: inNode(plugin), run: (*cellRunner).inNode},
		{name: "`executor`", argv: []string{"oc-codemode", "executor"}, run: (*cellRunner).overProtocol,
			hello: "\r"},
		{name: "`serve`, tools by MCP", argv: []string{"oc-codemode", "serve", "--config", config, "--timeout", "60s"},
			run: (*cellRunner).overMCP, hello: `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`},
	}
	err := compare("Bundled executor", comparison{
		"start to first result (memory: the largest process)",
		command{argv: []string{"oc-codemode", "run", cellsDir + "trivial.js"}, want: "2"},
		command{argv: runners[0].argv, stdin: `"return 1 + 1"`, want: "2"},
	})
	if err != nil {
		return err
	}
	return timeCells(runners)
}

// timeCells prints the time of each cell in processes that are warm, with how many times faster that is than the first.
func timeCells(runners []*cellRunner) error {
	titles := []string{"Cell"}
	summed, shared := []string{"RSS after a first cell, summed"}, []string{"the same, shared pages counted once (PSS)"}
	for _, r := range runners {
		f, pss, err := r.weighAlone()
		if err != nil {
			return err
		}
		titles, summed, shared = append(titles, r.name), append(summed, f.String()), append(shared, mib(pss))
	}
	header(titles...)
	row(summed...)
	row(shared...)
	for _, r := range runners {
		stop, err := r.start()
		if err != nil {
			return err
		}
		defer stop()
	}
	for _, name := range timedCells {
		source, err := os.ReadFile(cellsDir + name + ".js")
		if err != nil {
			return err
		}
		times, err := raceCell(runners, string(source))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		cells := []string{"`" + name + "`", ms(times[0])}
		for _, t := range times[1:] {
			cells = append(cells, fmt.Sprintf("%s (%s)", ms(t), ratio(times[0], t)))
		}
		row(cells...)
	}
	return nil
}

// raceCell returns each runner's median time. They take turns, so that all meet the same load, and must agree on the value.
func raceCell(runners []*cellRunner, source string) ([]time.Duration, error) {
	samples := make([][]time.Duration, len(runners))
	want := ""
	for begin := time.Now(); len(samples[0]) < 3 || len(samples[0]) < maxRuns && time.Since(begin) < 4*budget; {
		for i, r := range runners {
			began := time.Now()
			value, err := r.run(r, source)
			samples[i] = append(samples[i], time.Since(began))
			if i == 0 {
				want = value
			}
			if err != nil || value != want {
				return nil, fmt.Errorf("%s gave %.300s, not %.300s (%v)", r.name, value, want, err) //nolint:errorlint // it may be nil
			}
		}
	}
	var medians []time.Duration
	for _, s := range samples {
		medians = append(medians, median(s))
	}
	return medians, nil
}

// A cellRunner is a process that runs cells, and the way to talk to it.
type cellRunner struct {
	name  string
	argv  []string
	hello string // the line to send, if any, before a greeting comes
	run   func(r *cellRunner, source string) (value string, err error)

	pid int
	in  io.Writer
	out *bufio.Reader
}

// weighAlone must run while no other runner does, for that would take a share of the program's pages.
func (r *cellRunner) weighAlone() (f footprint, pss int64, err error) {
	stop, err := r.start()
	if err != nil {
		return f, 0, err
	}
	defer stop()
	for _, pid := range descendants(r.pid) {
		var kib int64
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid)) // the scan fails without it
		_, figure, _ := strings.Cut(string(rollup), "\nPss:")
		if _, err := fmt.Sscan(figure, &kib); err != nil {
			return f, 0, fmt.Errorf("the PSS of %s: %w", r.name, err)
		}
		pss += kib << 10
	}
	return weighTree("", r.pid), pss, nil
}

// start returns once a first cell has run.
func (r *cellRunner) start() (stop func(), err error) {
	cmd := exec.Command(r.argv[0], r.argv[1:]...)
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	r.pid, r.in, r.out = cmd.Process.Pid, in, bufio.NewReaderSize(out, 1<<20)
	if r.hello != "" {
		_, err = r.exchange(r.hello)
	}
	if err == nil {
		_, err = r.run(r, "return 1")
	}
	return func() {
		in.Close()
		_ = cmd.Wait() // its answers have been checked
	}, err
}

func (r *cellRunner) exchange(line string) (jsonrpc.Raw, error) {
	if _, err := io.WriteString(r.in, line+"\n"); err != nil {
		return nil, err
	}
	return r.out.ReadBytes('\n')
}

func (r *cellRunner) inNode(source string) (string, error) {
	line, err := r.exchange(string(jsonrpc.Quote(source)))
	return strings.TrimSpace(string(line)), err
}

func (r *cellRunner) overProtocol(source string) (string, error) {
	request := `{"op":"execute","inline":true,"config":{"timeoutMs":60000},"catalog":[{"callableName":"echo","name":"echo"}],"source":` +
		string(jsonrpc.Quote(source)) + "}"
	for {
		var reply struct {
			codemode.Result
			Name string `json:"continuation"`
		}
		line, err := r.exchange(request)
		if err == nil {
			err = jscompat.Parse(line, &reply)
		}
		if reply.Value != nil {
			return reply.Value.Text, nil
		} else if err != nil || reply.Park == nil {
			return string(line), err
		}
		var settled []codemode.Settled
		for _, call := range reply.PendingRequests {
			input := call.Args[len(`["echo",`) : len(call.Args)-1]
			settled = append(settled, codemode.Settled{ID: call.ID, OK: true, JSON: string(input)})
		}
		request = `{"op":"resume","continuation":"` + reply.Name + `","settledRequests":` + string(jsonrpc.Encode(settled)) + "}"
	}
}

func (r *cellRunner) overMCP(source string) (string, error) {
	source = "const echo = async (input) => (await MCP.fixture.mirror(input)).structuredContent;" + source
	line, err := r.exchange(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"exec","arguments":{"code":` +
		string(jsonrpc.Quote(source)) + "}}}")
	if value := jsonrpc.Get(line, "result", "structuredContent", "value"); value != nil {
		line = value
	}
	return string(line), err
}
