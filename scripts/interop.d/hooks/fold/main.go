// Command fold runs one hook for each line of stdin, with handlers that give fixed results, and prints what came of it.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"

	"ockit/lib/hooks"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

type trial struct {
	Hook     hooks.Name  `json:"hook"`
	Event    jsonrpc.Raw `json:"event"`
	Handlers []struct {
		Priority float64     `json:"priority"`
		Throws   bool        `json:"throws"`
		Result   jsonrpc.Raw `json:"result"`
	} `json:"handlers"`
}

type outcome struct {
	Calls  [][2]any    `json:"calls"` // each handler that ran, and its event
	Failed bool        `json:"failed"`
	Result jsonrpc.Raw `json:"result,omitzero"`
}

func main() {
	log.SetOutput(io.Discard)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var t trial
		if err := jscompat.Parse(lines.Bytes(), &t); err != nil {
			panic(err)
		}
		fmt.Println(string(jsonrpc.Encode(t.run())))
	}
}

func (t trial) run() (o outcome) {
	var plugins []hooks.Plugin
	for i, h := range t.Handlers {
		run := func(_ context.Context, event, _ jsonrpc.Raw) (jsonrpc.Raw, error) {
			if o.Calls = append(o.Calls, [2]any{i, event}); h.Throws {
				return nil, errors.New("thrown")
			}
			return h.Result, nil
		}
		plugins = append(plugins, hooks.Plugin{ID: strconv.Itoa(i), Handlers: []hooks.Handler{{Hook: t.Hook, Options: hooks.Options{Priority: h.Priority}, Run: run}}})
	}
	var runner hooks.Runner
	runner.Set(plugins)
	_, err := runner.Run(context.Background(), t.Hook, t.Event, nil, &o.Result)
	o.Failed = err != nil
	return o
}
