// Command plugin-fixture is the benchmark's plugin in Go: three hooks, and a tool that says how many ran before it.
package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"ockit/lib/plugin/goplugin"
)

type object = map[string]any

func main() {
	goplugin.Main(func(api *goplugin.API) {
		var hooks atomic.Int64
		for range 3 {
			api.Register("on", "before_tool_call", goplugin.Func(func(context.Context, goplugin.Args) (any, error) {
				return object{"block": hooks.Add(1) < 0}, nil
			}))
		}
		api.Register("registerTool", object{
			"name": api.ID, "description": "Counts hooks.",
			"execute": goplugin.Func(func(context.Context, goplugin.Args) (any, error) {
				return object{"content": []object{{"type": "text", "text": fmt.Sprint(hooks.Swap(0), " hooks")}}}, nil
			}),
		})
	})
}
