package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
	"ockit/lib/node/nodetest"
)

func TestMain(m *testing.M) {
	clitest.Main(m, "oc-gateway", "oc-memory-worker", "oc-skills-worker", "oc-mcp-proxy", "oc-codemode")
}

func TestScripts(t *testing.T) { clitest.Scripts(t) }

// object is JSON as a Gateway would write it. The node's own types would hide a misspelt key.
type object = map[string]any

// rig is a scratch machine: root holds "ws", "home" and whatever else a test asks for.
type rig struct {
	*testing.T
	root, ws string
	gateway  *nodetest.Gateway
	env      []string
	host     *clitest.Child
	node     *nodetest.Node
}

// newRig returns a rig whose Gateway is not started yet.
func newRig(t *testing.T, files clitest.Files) *rig {
	t.Parallel()
	root := clitest.Tree(t, clitest.Files{"ws/": "", "home/": ""})
	clitest.Write(t, root, files)
	r := &rig{T: t, root: root, ws: root + "/ws", gateway: nodetest.New()}
	r.env = []string{"HOME=" + root + "/home", "PATH=" + root + "/bin:" + os.Getenv("PATH"), "GORACE=" + os.Getenv("GORACE")}
	t.Cleanup(r.gateway.Close)
	return r
}

// serving returns a rig whose node is connected.
func serving(t *testing.T, files clitest.Files, args ...string) *rig {
	r := newRig(t, files)
	r.gateway.Start()
	r.connect(args...)
	return r
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.Command("oc-gateway", append([]string{"node", "--workspace", "ws"}, args...)...)
	cmd.Dir, cmd.Env = r.root, r.env
	return cmd
}

func (r *rig) launch(args ...string) { r.host = clitest.Start(r.T, r.command(args...)) }

func (r *rig) connect(args ...string) {
	r.Helper()
	r.launch(append([]string{"--url", r.gateway.SocketURL()}, args...)...)
	r.accept()
}

func (r *rig) accept() {
	r.Helper()
	var err error
	if r.node, err = r.gateway.Accept(); err != nil {
		r.Fatalf("%v; stderr: %s", err, r.host.Stderr())
	}
}

// stop ends the node as a service manager does.
func (r *rig) stop() {
	r.Helper()
	clitest.Must(r, r.host.Cmd.Process.Signal(syscall.SIGTERM))
	r.exits(0)
}

func (r *rig) exits(code int, said ...string) {
	r.Helper()
	if status := r.host.Wait(); status.ExitStatus() != code {
		r.Fatalf("wait status %#x, want exit %d; stderr: %s", status, code, r.host.Stderr())
	}
	r.contains(r.host.Stderr(), said...)
}

func (r *rig) logs(text string) {
	r.Helper()
	clitest.Eventually(r.T, "the node logs "+text, func() bool { return strings.Contains(r.host.Stderr(), text) })
}

func (r *rig) contains(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("no %q in %.2000s", part, text)
		}
	}
}

func (r *rig) lacks(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			r.Errorf("%q is in %.2000s", part, text)
		}
	}
}

// outcome returns what an invoke came to, as text: the worker's reply, else the payload, or the failure.
func outcome(i *nodetest.Invoke) string {
	output, payload, err := i.Finish()
	switch {
	case err != nil:
		return "failed: " + err.Error()
	case output != nil && payload == `{"ok":true}`:
		return string(output)
	}
	return payload
}

func (r *rig) invoke(command string, params object) string {
	return outcome(r.node.Invoke(command, params, 0))
}

// next returns an invoke's next event.
func (r *rig) next(i *nodetest.Invoke) nodetest.Event {
	r.Helper()
	e, err := i.Next()
	clitest.Must(r, err)
	return e
}

func stringify(v any) string {
	text, err := jscompat.Stringify(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func parse[T any](r *rig, text string) (v T) {
	r.Helper()
	if err := jscompat.Parse([]byte(text), &v); err != nil {
		r.Fatalf("%v in %.500s", err, text)
	}
	return v
}

// processes returns the pids of the running programs whose arguments hold all the words.
func (r *rig) processes(words ...string) (pids []int) {
	r.Helper()
	entries, err := os.ReadDir("/proc/self/..")
	if err != nil {
		r.Skip("needs /proc")
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)) // empty for a zombie
		matches := err == nil && bytes.Contains(argv, []byte(r.root+"/"))
		for _, word := range words {
			matches = matches && bytes.Contains(argv, []byte(word))
		}
		if matches {
			pids = append(pids, pid)
		}
	}
	return pids
}

func (r *rig) awaitProcesses(count int, words ...string) {
	r.Helper()
	clitest.Eventually(r.T, fmt.Sprintf("%d processes match %q", count, words), func() bool { return len(r.processes(words...)) == count })
}
