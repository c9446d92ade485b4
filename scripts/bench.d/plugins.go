package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"ockit/lib/json5"
	"ockit/lib/jsonrpc"
)

const (
	cachedPlugins = 20
	// pluginInJavaScript does what plugin-fixture does.
	pluginInJavaScript = `export default (api) => {
		for (const hooks of [1, 2, 3]) api.on("before_tool_call", () => ({ params: { hooks } }));
		api.registerTool({
			name: api.id, description: "Counts hooks.", parameters: { type: "object" },
			execute: async (_, { hooks }) => ({ content: [{ type: "text", text: hooks + " hooks" }] }),
		});
	};`
)

// pluginFigures is how one gateway did with one plugin.
type pluginFigures struct {
	first, http, socket time.Duration
	memory              footprint
}

func pluginsSuite(dir string) error {
	if err := os.Setenv("OCKIT_NODE", os.Getenv("NODE")); err != nil {
		return err
	}
	if err := timeCachedPlugins(dir); err != nil {
		return err
	}
	var all []pluginFigures
	for i, side := range []struct {
		argv []string
		inGo bool
	}{{ourGateway(), true}, {ourGateway(), false}, {realGateway(), false}} {
		home := fmt.Sprint(dir, "/call", i)
		if err := writePlugins(home, 1, side.inGo); err != nil {
			return err
		}
		var f pluginFigures
		if err := withGateway(side.argv, home, f.exercise); err != nil {
			return err
		}
		all = append(all, f)
	}
	inGo, onNode, theirs := all[0], all[1], all[2]
	fmt.Println()
	header("A plugin's tool behind three hooks", "ockit, Go plugin", "ockit, Node plugin", "OpenClaw", "Times faster or smaller: Go", "Node")
	times := func(work string, inGo, onNode, theirs time.Duration) {
		row(work, ms(inGo), ms(onNode), ms(theirs), ratio(theirs, inGo), ratio(theirs, onNode))
	}
	times("first call, which starts our plugin", inGo.first, onNode.first, theirs.first)
	times("call over HTTP", inGo.http, onNode.http, theirs.http)
	times("call over WebSocket", inGo.socket, onNode.socket, theirs.socket)
	row(theirs.memory.state, inGo.memory.String(), onNode.memory.String(), theirs.memory.String(),
		ratio(theirs.memory.rss, inGo.memory.rss), ratio(theirs.memory.rss, onNode.memory.rss))
	return nil
}

// timeCachedPlugins starts the two gateways in turn. The first start of each fills its cache, and is left out.
func timeCachedPlugins(dir string) error {
	readies := map[int][]time.Duration{}
	for run := range ourStarts + 1 {
		for _, count := range []int{0, cachedPlugins} {
			home := fmt.Sprint(dir, "/ready", count)
			if run == 0 {
				if err := writePlugins(home, count, false); err != nil {
					return err
				}
			}
			err := withGateway(ourGateway(), home, func(g *gateway) error {
				readies[count] = append(readies[count], g.ready)
				return g.hasIdlePlugins(count)
			})
			if err != nil {
				return err
			}
		}
	}
	bare, cached := median(readies[0][1:]), median(readies[cachedPlugins][1:])
	header("Start to ready", "ockit", "Times the bare start")
	row("no plugin", ms(bare), "1")
	row(fmt.Sprint(cachedPlugins, " cached Node plugins"), ms(cached), ratio(cached, bare))
	row("the same, before they are cached", ms(readies[cachedPlugins][0]), ratio(readies[cachedPlugins][0], bare))
	return nil
}

func (g *gateway) hasIdlePlugins(count int) error {
	conn, err := g.operator(nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	for n := range count {
		if err := ask(conn, "plugins.status", nil, fmt.Sprintf(`/counter%d","state":"idle"`, n)); err != nil {
			return err
		}
	}
	return nil
}

// writePlugins makes a home whose configuration loads counter0 and so on.
func writePlugins(home string, count int, inGo bool) error {
	var config jsonrpc.Raw
	if err := json5.Unmarshal(fmt.Appendf(nil, serveConfig, home+"/workspace"), &config); err != nil {
		return err
	}
	files, paths := map[string]string{"workspace/MEMORY.md": ""}, []string{}
	for n := range count {
		id := fmt.Sprint("counter", n)
		manifest := `{"id": "ID", "configSchema": {"type": "object"}, "contracts": {"tools": ["ID"]}, "activation": {"onStartup": true}}`
		if inGo {
			manifest = string(jsonrpc.Set(jsonrpc.Raw(manifest), jsonrpc.Raw(`["plugin-fixture"]`), "ockit", "command"))
		}
		files[id+"/openclaw.plugin.json"], files[id+"/index.mjs"] = strings.ReplaceAll(manifest, "ID", id), pluginInJavaScript
		paths = append(paths, home+"/"+id)
		config = jsonrpc.Set(config, jsonrpc.Raw("true"), "plugins", "entries", id, "enabled") // or OpenClaw runs no hook of it
	}
	files[".openclaw/openclaw.json"] = string(jsonrpc.Set(config, jsonrpc.Encode(paths), "plugins", "load", "paths"))
	for name, text := range files {
		if err := writeFile(home+"/"+name, text); err != nil {
			return err
		}
	}
	return nil
}

func (f *pluginFigures) exercise(g *gateway) error {
	const hooksRan = "3 hooks"
	overHTTP := func(run int) error {
		_, err := g.tool("counter0", fmt.Sprintf(`{"run":%d}`, run), hooksRan)
		return err
	}
	conn, err := g.operator(nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	began := time.Now()
	if err := overHTTP(-1); err != nil {
		return err
	}
	f.first = time.Since(began)
	time.Sleep(rest) // the real Gateway goes on starting after it is ready
	if f.http, err = medianOf(overHTTP); err != nil {
		return err
	}
	f.socket, err = medianOf(func(run int) error {
		return ask(conn, "tools.invoke", jsonrpc.Raw(fmt.Sprintf(`{"name":"counter0","args":{"run":%d}}`, run)), hooksRan)
	})
	f.memory = weighTree("RSS summed over the processes", g.pid)
	return err
}
