// Command word-count is a plugin in Go: a tool, and a hook that keeps large arguments from every tool.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strconv"
	"strings"

	"ockit/lib/plugin/goplugin"
)

type object = map[string]any

type settings struct {
	MaxBytes int `json:"maxBytes"`
}

func main() { goplugin.Main(register) }

func register(api *goplugin.API) {
	var s settings
	if err := json.Unmarshal(api.PluginConfig, &s); err != nil {
		log.Fatal(err)
	}
	api.Register("registerTool", object{
		"name":        "word_count",
		"description": "Count the words of a text.",
		"parameters":  json.RawMessage(`{"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}`),
		"execute":     goplugin.Func(count),
	})
	api.Register("on", "before_tool_call", goplugin.Func(s.guard))
}

// count gets (toolCallId, params, signal).
func count(_ context.Context, args goplugin.Args) (any, error) {
	var params struct {
		Text string `json:"text"`
	}
	if err := args.Decode(nil, &params); err != nil {
		return nil, err
	}
	words := len(strings.Fields(params.Text))
	return object{"content": []object{{"type": "text", "text": strconv.Itoa(words)}}, "details": object{"words": words}}, nil
}

// guard gets (event, ctx).
func (s settings) guard(_ context.Context, args goplugin.Args) (any, error) {
	var event struct {
		Params json.RawMessage `json:"params"`
	}
	if err := args.Decode(&event); err != nil {
		return nil, err
	}
	return object{"block": len(event.Params) > s.MaxBytes, "blockReason": fmt.Sprintf("the arguments are over %d bytes", s.MaxBytes)}, nil
}
