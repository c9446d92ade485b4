package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/proc"
	"ockit/lib/wire"
)

const (
	loadNodes   = 200
	loadCallers = 64
	loadTime    = time.Minute
	// loadPeriods is into how many parts the run is cut, to show whether the memory is level.
	loadPeriods = 6
	// loadGrowth is how much the last period's RSS may exceed the second's. The first includes the warming.
	loadGrowth = 1.15
	loadConfig = `{agents: {defaults: {workspace: %[1]q}}, gateway: {nodes: {commands: {allow: ["file.stat"]}}},
		plugins: {entries: {"file-transfer": {config: {policyVersion: 2, nodes: {"*": {ask: "off", allowReadPaths: ["%[1]s/**"]}}}}}}}`
)

// loadSuite keeps our gateway busy through every door, with real node processes. Any error fails it.
func loadSuite(dir string) error {
	home := searchHome(dir + "/load")
	err := errors.Join(
		home.cutNotes(os.DirFS(filepath.Join(os.Getenv("OPENCLAW_DIR"), "node_modules/openclaw/docs")), serveNotes),
		writeFile(string(home)+"/.openclaw/openclaw.json", fmt.Sprintf(loadConfig, home.workspace())),
	)
	if err != nil {
		return err
	}
	return withGateway(ourGateway(), string(home), func(g *gateway) error {
		crowd := &crowd{gateway: g, home: home}
		defer crowd.dismiss()
		if err := errors.Join(crowd.gather(), g.awaitIndex()); err != nil {
			return err
		}
		return crowd.run()
	})
}

// crowd is the nodes and callers of one gateway.
type crowd struct {
	*gateway
	home  searchHome
	hosts []*proc.Process
	nodes []string // their ids
	calls atomic.Int64
}

// gather starts the nodes one by one, and approves each.
func (c *crowd) gather() error {
	requests := make(chan jsonrpc.Raw, loadNodes)
	admin, err := c.operator(func(event string, payload []byte) {
		if event == "node.pair.requested" {
			requests <- payload
		}
	})
	if err != nil {
		return err
	}
	defer admin.Close()
	for i := range loadNodes {
		host, err := proc.Start(proc.Command{
			Argv: []string{"oc-gateway", "node", "--url", gatewayURL, "--workspace", c.home.workspace()},
			Env:  append(os.Environ(), gatewayEnv(fmt.Sprintf("%s/nodes/%d", c.home, i))...),
		})
		if err != nil {
			return err
		}
		c.hosts = append(c.hosts, host)
		select {
		case request := <-requests:
			c.nodes = append(c.nodes, jsonrpc.Text(jsonrpc.Get(request, "nodeId")))
			if err := ask(admin, "node.pair.approve", request, `"connected":true`); err != nil {
				return err
			}
		case <-host.Done():
			return errors.New(host.StderrTail())
		case <-time.After(gatewayPatience):
			return fmt.Errorf("node %d asked for no approval: %s", i, host.StderrTail())
		}
	}
	return nil
}

func (c *crowd) dismiss() {
	for _, host := range c.hosts {
		_, _ = host.Terminate() // how it ends is not measured here
		host.Stdout.Close()
	}
}

func (c *crowd) run() error {
	time.Sleep(rest)
	header(fmt.Sprintf("%d nodes, %d callers", loadNodes, loadCallers), "Calls a second", "CPU of the gateway a call", "Its RSS, median")
	row("before", "", "", mib(resident(c.pid)))
	var callers sync.WaitGroup
	failures, end := make([]error, loadCallers), time.Now().Add(loadTime)
	for i := range loadCallers {
		callers.Go(func() { failures[i] = c.call(i, end) })
	}
	var levels []int64
	for period := range loadPeriods {
		levels = append(levels, c.watch(fmt.Sprintf("up to %v", loadTime/loadPeriods*time.Duration(period+1))))
	}
	callers.Wait()
	time.Sleep(rest)
	row("after", "", "", mib(resident(c.pid)))
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if first, last := levels[1], levels[loadPeriods-1]; float64(last) > loadGrowth*float64(first) {
		return fmt.Errorf("the memory grew from %s to %s", mib(first), mib(last))
	}
	fmt.Printf("\n%d calls, and no error.\n", c.calls.Load())
	return nil
}

// watch prints the row of one period, and returns its RSS.
func (c *crowd) watch(name string) int64 {
	calls, cpu, began := c.calls.Load(), cpuTime(c.pid), time.Now()
	var sizes []int64
	for time.Since(began) < loadTime/loadPeriods {
		time.Sleep(100 * time.Millisecond)
		sizes = append(sizes, resident(c.pid))
	}
	slices.Sort(sizes)
	calls = max(1, c.calls.Load()-calls)
	row(name, figure(float64(calls)/time.Since(began).Seconds()), ms((cpuTime(c.pid)-cpu)/time.Duration(calls)), mib(sizes[len(sizes)/2]))
	return sizes[len(sizes)/2]
}

// call is one caller. It takes the kinds of call in turn, and each node in turn.
func (c *crowd) call(caller int, end time.Time) error {
	conn, err := c.operator(nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	questions := readQuestions()
	for n := caller; err == nil && time.Now().Before(end); n++ {
		switch turn := n / 4; n % 4 {
		case 0:
			err = c.stat(conn, c.nodes[(turn+caller*3)%loadNodes])
		case 1:
			_, err = c.tool("memory_get", noteArgs(turn), noteRead)
		case 2:
			err = c.getOverMCP(turn)
		case 3:
			_, err = c.memorySearch(questions[(turn+caller)%len(questions)].forms[1])
		}
		c.calls.Add(1)
	}
	return err
}

func (c *crowd) stat(conn *wire.Conn, nodeID string) error {
	params := fmt.Sprintf(`{"nodeId":%q,"command":"file.stat","params":{"path":%q}}`, nodeID, c.home.workspace()+"/memory")
	return ask(conn, "node.invoke", jsonrpc.Raw(params), `"type":"directory"`)
}

// getOverMCP uses the revision that needs no session.
func (c *crowd) getOverMCP(n int) error {
	const version = "2026-07-28"
	body := `{"jsonrpc":"2.0","id":` + strconv.Itoa(n) + `,"method":"tools/call","params":{"name":"memory_get","arguments":` + noteArgs(n) +
		`,"_meta":{"io.modelcontextprotocol/protocolVersion":"` + version + `","io.modelcontextprotocol/clientCapabilities":{}}}}`
	_, err := c.request("POST", "/mcp", body, noteRead, "Accept", "application/json, text/event-stream",
		"Mcp-Protocol-Version", version, "Mcp-Method", "tools/call", "Mcp-Name", "memory_get")
	return err
}
