package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/goccy/go-json/jsontext"

	"ockit/lib/jscompat"
	"ockit/lib/node/nodetest"
	"ockit/lib/skills/catalog"
)

const (
	nodeNotes  = 200
	nodeSkills = 50
	// rest lets a host finish starting, or release what its last work took.
	rest = 3 * time.Second
	// nodeConfig keeps OpenClaw's node host to the job that ours does.
	nodeConfig = `{update: {checkOnStart: false}, nodeHost: {autoUpdate: {enabled: false}, browserProxy: {enabled: false}},
		agents: {defaults: {workspace: %q}}, plugins: {allow: ["file-transfer"]}}`
)

// nodeSuite drives each node host from the same small Gateway, so that the figures are the node's alone.
func nodeSuite(dir string) error {
	ws := filepath.Join(dir, "workspace")
	if err := makeNodeWorkspace(dir, ws); err != nil {
		return err
	}
	ours, err := measureHost(dir, ws, func(url, _ string) []string {
		return []string{"oc-gateway", "node", "--url", url, "--workspace", ws}
	})
	if err != nil {
		return err
	}
	theirs, err := measureHost(dir, ws, func(_, port string) []string {
		return node("openclaw/openclaw.mjs", "node", "run", "--host", "127.0.0.1", "--port", port)
	})
	if err != nil {
		return err
	}
	header("Work", "ockit", "OpenClaw", "Times faster or smaller")
	for i, t := range ours.times {
		row(t.work, ms(t.wall), ms(theirs.times[i].wall), ratio(theirs.times[i].wall, t.wall))
	}
	for i, f := range ours.footprints {
		row(f.state, f.String(), theirs.footprints[i].String(), ratio(theirs.footprints[i].rss, f.rss))
	}
	return nil
}

func makeNodeWorkspace(dir, ws string) error {
	err := errors.Join(
		writeFile(filepath.Join(dir, ".openclaw/openclaw.json"), fmt.Sprintf(nodeConfig, ws)),
		writeFile(filepath.Join(ws, "report.txt"), strings.Repeat("0123456789abcde\n", 1<<19)),
	)
	for i := range nodeNotes {
		err = errors.Join(err, writeFile(fmt.Sprintf("%s/memory/%d.md", ws, i), strings.Repeat("A line of a note.\n", 100)))
	}
	for i := range nodeSkills {
		text := fmt.Sprintf("---\nname: skill-%d\ndescription: Does one thing\n---\nSteps.\n", i)
		err = errors.Join(err, writeFile(fmt.Sprintf("%s/skills/skill-%d/SKILL.md", ws, i), text))
	}
	return err
}

// host is a connected node host and what has been measured of it. After a failure its methods do nothing.
type host struct {
	*nodetest.Node
	pid        int
	ws         string
	times      []timing
	footprints []footprint
	err        error
}

type timing struct {
	work string
	wall time.Duration
}

type footprint struct {
	state     string
	rss       int64
	processes int
}

func (f footprint) String() string { return fmt.Sprintf("%s (processes: %d)", mib(f.rss), f.processes) }

func measureHost(home, ws string, argvFor func(url, port string) []string) (*host, error) {
	gateway := nodetest.New()
	gateway.Start()
	defer gateway.Close()
	argv := argvFor(gateway.SocketURL(), gateway.URL[strings.LastIndex(gateway.URL, ":")+1:])
	var log bytes.Buffer
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "HOME="+home, "OPENCLAW_GATEWAY_TOKEN=bench", "OPENCLAW_NO_AUTO_UPDATE=1")
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &log, &log, &syscall.SysProcAttr{Setpgid: true}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	h := &host{pid: cmd.Process.Pid, ws: ws}
	if h.Node, h.err = gateway.Accept(); h.err == nil {
		h.times = []timing{{"start to connected", time.Since(began)}}
		h.exercise()
	}
	_ = syscall.Kill(-h.pid, syscall.SIGTERM)
	if _ = cmd.Wait(); h.err != nil {
		return nil, fmt.Errorf("%v: %w\n%.2000s", argv, h.err, &log)
	}
	return h, nil
}

func (h *host) exercise() {
	plan := catalog.DiscoveryRequest{SourcePlan: catalog.WorkspacePlan(h.ws), Status: &catalog.StatusRequest{}}
	planJSON, _ := jscompat.Stringify(plan)
	read := h.params("", `{"operation":"read","params":{"relPath":"memory/7.md"}}`)
	time.Sleep(rest)
	h.weigh("RSS summed over the processes: connected and idle")
	h.time("memory `read`, request to result", "workspace.memory", read, "A line of a note.")
	h.time(fmt.Sprintf("memory `list`, %d notes", nodeNotes), "workspace.memory", h.params("", `{"operation":"list"}`), "memory/99.md")
	h.time(fmt.Sprintf("skills `discovery`, %d skills", nodeSkills), "workspace.skills", h.params("discovery", string(planJSON)), "skill-49")
	h.time("`dir.list`", "dir.list", fileParams{h.ws + "/memory"}, "99.md")
	h.time("`file.fetch`, 8 MiB", "file.fetch", fileParams{h.ws + "/report.txt"}, `"size":8388608`)

	h.watch("workspace.memory", h.params("", `{"settings":{"extraPaths":[],"multimodal":{"enabled":false,"modalities":[]},"sync":{"watchDebounceMs":50}}}`))
	h.watch("workspace.skills", h.params("watch", string(planJSON)))
	time.Sleep(rest)
	h.weigh("RSS summed over the processes: both watches open")
	h.call("workspace.memory", read, "A line of a note.")
	h.weigh("RSS summed over the processes: both watches open, just after a `read`")
}

type fileParams struct {
	Path string `json:"path"`
}

type workerParams struct {
	WorkspaceDir string         `json:"workspaceDir"`
	Operation    string         `json:"operation,omitzero"`
	Request      string         `json:"request"`
	Watch        bool           `json:"watch"`
	Policy       jsontext.Value `json:"resourceReadPolicy"`
}

func (h *host) params(operation, request string) workerParams {
	policy := fmt.Sprintf(`{"nodeId":"n","pluginConfig":{"policyVersion":2,"nodes":{"n":{"allowReadPaths":[%q]}}}}`, h.ws+"/**")
	return workerParams{WorkspaceDir: h.ws, Operation: operation, Request: request, Policy: jsontext.Value(policy)}
}

// call times one invoke, whose answer must hold want.
func (h *host) call(command string, params any, want string) time.Duration {
	if h.err != nil {
		return 0
	}
	began := time.Now()
	output, payload, err := h.Invoke(command, params, time.Minute).Finish()
	wall := time.Since(began)
	if h.err = err; err == nil && !bytes.Contains(output, []byte(want)) && !strings.Contains(payload, want) {
		h.err = fmt.Errorf("%s: no %q in %.300s %.300s", command, want, output, payload)
	}
	return wall
}

// time gives the first call a row of its own if it is the first of all, which finds no worker warm.
func (h *host) time(work, command string, params any, want string) {
	if first := h.call(command, params, want); len(h.times) == 1 {
		h.times = append(h.times, timing{work + ", the first", first})
	}
	var walls []time.Duration
	for began := time.Now(); len(walls) < minRuns || len(walls) < maxRuns && time.Since(began) < budget; {
		walls = append(walls, h.call(command, params, want))
	}
	h.times = append(h.times, timing{work, median(walls)})
}

// watch opens a watch, and changes files until it reports, which proves that it is at work.
func (h *host) watch(command string, params workerParams) {
	if h.err != nil {
		return
	}
	params.Watch = true
	invoke := h.Invoke(command, params, 0)
	h.err = invoke.Start()
	for range 12 { // a heartbeat comes every 5 s
		if h.err = cmp.Or(h.err, writeFile(h.ws+"/MEMORY.md", time.Now().String())); h.err != nil {
			return
		}
		var e nodetest.Event
		if e, h.err = invoke.NextOrHeartbeat(); e.Message != nil {
			return
		}
	}
	h.err = fmt.Errorf("%s: the watch reports nothing", command)
}

func (h *host) weigh(state string) { h.footprints = append(h.footprints, weighTree(state, h.pid)) }
