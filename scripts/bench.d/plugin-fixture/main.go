// Command plugin-fixture is the benchmark's plugin in Go: three hooks, and a tool that says which ran last.
package main

import (
	"context"
	"fmt"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/goplugin"
)

type object = map[string]any

func main() {
	goplugin.Main(func(api *goplugin.API) {
		for n := range 3 {
			api.Register("on", "before_tool_call", goplugin.Func(func(context.Context, goplugin.Args) (any, error) {
				return object{"params": object{"hooks": n + 1}}, nil
			}))
		}
		api.Register("registerTool", object{
			"name": api.ID, "description": "Counts hooks.",
			"execute": goplugin.Func(func(_ context.Context, args goplugin.Args) (any, error) {
				return object{"content": []object{{"type": "text", "text": fmt.Sprintf("%s hooks", jsonrpc.Get(args[1], "hooks"))}}}, nil
			}),
		})
	})
}
