package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ockit/lib/proc"
)

const (
	bridgePort    = "18931"
	bridgeCallers = 16
	bridgeWarmUp  = 3000 // calls, after which the memory is read
	bridgeRun     = 3 * time.Second
)

var ourBridge = []string{mcpProxy, "serve", "--listen", bridgePort, "--", mcpFixture}

// bridgeFigures is how one program did at serving the fixture over HTTP.
type bridgeFigures struct {
	start, serial, cpu, others, big time.Duration
	rate                            float64
	rss, child                      int64 // of the program and of its child, which for ockit is the keeper
	began                           time.Time
}

func mcpServeTable() error {
	gateway := node("supergateway/dist/index.js", "--stdio", mcpFixture, "--outputTransport", "streamableHttp", "--stateful", "--port", bridgePort, "--logLevel", "none")
	var all []bridgeFigures
	for _, argv := range [][]string{
		ourBridge,
		node("mcp-proxy/dist/bin/mcp-proxy.mjs", "--host", "127.0.0.1", "--port", bridgePort, "--", mcpFixture),
		slices.Insert(gateway, 1, "--import", "./scripts/bench.d/loopback.mjs"),
	} {
		figures := bridgeFigures{began: time.Now()}
		if err := withBridge(argv, figures.measure); err != nil {
			return err
		}
		all = append(all, figures)
	}
	header("`serve`", "ockit", "mcp-proxy", "supergateway", "Times the best peer")
	line := func(work string, show func(float64) string, value func(bridgeFigures) float64) {
		a, b, c := value(all[0]), value(all[1]), value(all[2])
		row(work, show(a), show(b), show(c), ratio(min(b, c), a))
	}
	asTime := func(x float64) string { return ms(time.Duration(x)) }
	line("start to first answer", asTime, func(f bridgeFigures) float64 { return float64(f.start) })
	line("one call at a time", asTime, func(f bridgeFigures) float64 { return float64(f.serial) })
	line("CPU per call, 16 at once", asTime, func(f bridgeFigures) float64 { return float64(f.cpu) })
	line("calls a second, 16 at once", func(x float64) string { return figure(1 / x) }, func(f bridgeFigures) float64 { return 1 / f.rate })
	line("RSS after 3,000 calls", func(x float64) string { return mib(int64(x)) }, func(f bridgeFigures) float64 { return float64(f.rss) })
	line("8 MB reply", asTime, func(f bridgeFigures) float64 { return float64(f.big) })
	fmt.Printf("\nThe keeper of ockit's one session has %s more, most of it the program's shared pages. "+
		"The fixture and the load generator together use %s of CPU a call.\n\n", mib(all[0].child), ms(all[0].others))
	return nil
}

// withBridge starts a program that serves the fixture, and runs work once it answers.
func withBridge(argv []string, work func(pid int, callers []*caller) error) error {
	p, err := proc.Start(proc.Command{Argv: argv, Env: os.Environ()})
	if err != nil {
		return err
	}
	defer p.Terminate() //nolint:errcheck // how it ends is not measured here
	callers, err := openCallers()
	for _, c := range callers {
		defer c.conn.Close()
	}
	if err == nil {
		err = work(p.Pid, callers)
	}
	if err != nil {
		return fmt.Errorf("%v: %w\n%s", argv, err, p.StderrTail())
	}
	return nil
}

func (f *bridgeFigures) measure(pid int, callers []*caller) (err error) {
	f.start = callers[0].greeted.Sub(f.began)
	if _, err = load(callers, func(calls int64) bool { return calls <= bridgeWarmUp }); err != nil {
		return err
	}
	tree := descendants(pid)
	f.rss, f.child = resident(pid), resident(tree[1])
	others := func() time.Duration { return cpuTime(os.Getpid()) + cpuTime(tree[len(tree)-1]) }
	cpu, rest, began := cpuTime(pid), others(), time.Now()
	calls, err := load(callers, func(int64) bool { return time.Since(began) < bridgeRun })
	if err != nil {
		return err
	}
	f.rate, f.cpu, f.others = float64(calls)/time.Since(began).Seconds(), (cpuTime(pid)-cpu)/time.Duration(calls), (others()-rest)/time.Duration(calls)
	if f.serial, err = callers[0].median(1000, mcpEcho, "hello"); err == nil {
		f.big, err = callers[0].median(5, mcpBig, "xxxx")
	}
	return err
}

// caller is a connection that writes its own requests, at a fraction of the cost of net/http's client.
type caller struct {
	conn    net.Conn
	in      *bufio.Reader
	session string // a header line
	ids     *atomic.Int64
	body    bytes.Buffer
	greeted time.Time
}

// openCallers waits for the server, and begins one session for all of them.
func openCallers() (callers []*caller, err error) {
	ids := new(atomic.Int64)
	for deadline := time.Now().Add(time.Minute); len(callers) < bridgeCallers; {
		conn, err := net.Dial("tcp", "127.0.0.1:"+bridgePort)
		if err == nil {
			callers = append(callers, &caller{conn: conn, in: bufio.NewReaderSize(conn, 64<<10), ids: ids})
		} else if time.Sleep(time.Millisecond); time.Now().After(deadline) {
			return callers, err
		}
	}
	header, err := callers[0].post(mcpHello, "serverInfo")
	for _, c := range callers {
		c.greeted, c.session = time.Now(), "Mcp-Session-Id: "+header.Get("Mcp-Session-Id")+"\r\n"
	}
	if err == nil {
		_, err = callers[0].post(mcpReady, "")
	}
	return callers, err
}

func (c *caller) post(body, want string) (http.Header, error) {
	_ = c.conn.SetDeadline(time.Now().Add(time.Minute))
	_, err := fmt.Fprintf(c.conn, "POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:"+bridgePort+"\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nMcp-Protocol-Version: 2025-11-25\r\n%sContent-Length: %d\r\n\r\n%s", c.session, len(body), body)
	if err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(c.in, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.body.Reset()
	if _, err = c.body.ReadFrom(response.Body); err == nil && !bytes.Contains(c.body.Bytes(), []byte(want)) {
		err = fmt.Errorf("answered %s: %.200s", response.Status, &c.body)
	}
	return response.Header, err
}

func (c *caller) median(runs int, request, want string) (time.Duration, error) {
	took := make([]time.Duration, runs)
	for i := range took {
		began := time.Now()
		if _, err := c.post(fmt.Sprintf(request, c.ids.Add(1)), want); err != nil {
			return 0, err
		}
		took[i] = time.Since(began)
	}
	return median(took), nil
}

// load keeps every caller busy while more says so, and returns how many calls were answered.
func load(callers []*caller, more func(calls int64) bool) (int64, error) {
	var begun atomic.Int64
	var running sync.WaitGroup
	failures := make([]error, len(callers))
	for i, c := range callers {
		running.Go(func() {
			for failures[i] == nil && more(begun.Add(1)) {
				_, failures[i] = c.post(fmt.Sprintf(mcpEcho, c.ids.Add(1)), "hello, world")
			}
		})
	}
	running.Wait()
	return begun.Load() - int64(len(callers)), errors.Join(failures...)
}

// cpuTime reads a live process's CPU clock, whose id Linux derives from the pid.
func cpuTime(pid int) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(^int32(pid)<<3|2, &now) // zero for a process that has ended
	return time.Duration(now.Nano())
}

// descendants returns a process and all below it, parents first.
func descendants(root int) []int {
	pids := []int{root}
	for i := 0; i < len(pids); i++ {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pids[i]))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				pid, _ := strconv.Atoi(child)
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

// resident returns the RSS of a process, or zero if it has ended.
func resident(pid int) int64 {
	var size, pages int64
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * int64(os.Getpagesize())
}
