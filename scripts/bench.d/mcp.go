package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"slices"
	"time"

	"ockit/lib/proc"
)

const (
	mcpProxy   = "oc-mcp-proxy"
	mcpFixture = "mcp-fixture"

	mcpHello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},` +
		`"clientInfo":{"name":"bench","version":"1"}}}`
	mcpReady = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	mcpEcho  = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":"hello, world"}}}`
	mcpBig   = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"big","arguments":{"n":8000000}}}`
)

func mcpSuite(string) error {
	for _, table := range []func() error{mcpServeTable, mcpCallTable, mcpRelayTable, mcpConnectTable} {
		if err := table(); err != nil {
			return err
		}
	}
	return nil
}

// mcpCallTable times whole commands, each of which starts and stops the server.
func mcpCallTable() error {
	ours := func(want string, args ...string) command {
		return command{argv: slices.Concat([]string{mcpProxy}, args, []string{"--", mcpFixture}), want: want}
	}
	peer := func(want string, args ...string) command {
		return command{argv: node("mcporter/dist/cli.js", append(args, "--stdio", mcpFixture, "--name", "fixture")...), want: want}
	}
	alone, err := command{argv: []string{mcpFixture}, stdin: mcpHello + "\n" + fmt.Sprintf(mcpEcho, 1) + "\n", want: "hello"}.measure()
	if err != nil {
		return err
	}
	fmt.Printf("Each command below includes the server, which alone takes %v.\n\n", alone)
	return compare("mcporter",
		comparison{"`call`", ours("hello", "call", "echo", "text=hello"), peer("hello", "call", "--tool", "echo", "--args", `{"text":"hello"}`)},
		comparison{"`list`", ours("mirror", "list"), peer("mirror", "list")},
	)
}

// pipeline is a server on stdio, and whatever stands in front of it.
type pipeline struct {
	name    string
	argv    []string
	process *proc.Process
	rss     int64
	out     *bufio.Reader
	took    [2][]time.Duration // small calls and large replies
}

func mcpRelayTable() error {
	pipelines := []*pipeline{
		{name: "the server alone", argv: []string{mcpFixture}},
		{name: "`cat` on each side", argv: []string{"sh", "-c", "cat | " + mcpFixture + " | cat"}},
		{name: "`oc-mcp-proxy`", argv: []string{mcpProxy, "--", mcpFixture}},
	}
	if err := racePipelines(pipelines, 500); err != nil {
		return err
	}
	header("stdio relay", "Round trip", "Added", "Times what `cat` adds", "8 MB reply")
	added := func(p *pipeline) time.Duration { return median(p.took[0]) - median(pipelines[0].took[0]) }
	for _, p := range pipelines {
		row(p.name, ms(median(p.took[0])), ms(added(p)), ratio(added(p), added(pipelines[1])), ms(median(p.took[1])))
	}
	fmt.Println()
	return nil
}

// mcpConnectTable times the other direction. The remote server is our own serve for both.
func mcpConnectTable() error {
	const url = "http://127.0.0.1:" + bridgePort + "/mcp"
	pipelines := []*pipeline{
		{name: "ockit", argv: []string{mcpProxy, "connect", url}},
		{name: "supergateway", argv: node("supergateway/dist/index.js", "--streamableHttp", url, "--logLevel", "none")},
	}
	if err := withBridge(ourBridge, func(int, []*caller) error { return racePipelines(pipelines, 50) }); err != nil {
		return err
	}
	header("`connect`", "Round trip", "RSS after 1,000 calls", "8 MB reply")
	for _, p := range pipelines {
		row(p.name, ms(median(p.took[0])), mib(p.rss), ms(median(p.took[1])))
	}
	return nil
}

// racePipelines times round trips. The pipelines take turns, so that a busy moment weighs on all alike.
func racePipelines(pipelines []*pipeline, callsPerTurn int) error {
	for _, p := range pipelines {
		if err := p.start(); err != nil {
			return err
		}
		defer p.process.Stop() //nolint:errcheck // every answer has been checked
	}
	for turn := range 20 {
		for _, p := range pipelines {
			for i := range callsPerTurn {
				if err := p.time(0, fmt.Sprintf(mcpEcho, turn*callsPerTurn+i+1), "hello"); err != nil {
					return err
				}
			}
			p.rss = resident(p.process.Pid)
		}
	}
	for turn := range 5 {
		for _, p := range pipelines {
			if err := p.time(1, fmt.Sprintf(mcpBig, turn), "xxxx"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pipeline) start() (err error) {
	if p.process, err = proc.Start(proc.Command{Argv: p.argv, Env: os.Environ()}); err != nil {
		return err
	}
	p.out = bufio.NewReaderSize(p.process.Stdout, 16<<20)
	return p.time(0, mcpHello+"\n"+mcpReady, "fixture")
}

func (p *pipeline) time(kind int, request, want string) error {
	began := time.Now()
	if _, err := p.process.Stdin.WriteString(request + "\n"); err != nil {
		return err
	}
	line, err := p.out.ReadSlice('\n')
	if p.took[kind] = append(p.took[kind], time.Since(began)); !bytes.Contains(line, []byte(want)) {
		return fmt.Errorf("%s answered %.200q (%w)", p.name, line, err)
	}
	return nil
}
