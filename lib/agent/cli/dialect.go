package cli

import (
	"cmp"
	"strconv"
	"strings"

	"ockit/lib/jsonrpc"
	"ockit/lib/session"
)

// dialect reads the records of Claude Code, Gemini CLI and Codex, whose types tell them apart,
// and the plain {"text": ...} of any other program.
type dialect struct {
	partial bool // Claude Code has sent deltas, so its whole messages repeat them
}

func textAt(record jsonrpc.Raw, path ...string) string {
	return jsonrpc.Text(jsonrpc.Get(record, path...))
}

func (d *dialect) events(record jsonrpc.Raw) []event {
	at := func(path ...string) string { return textAt(record, path...) }
	if at("parent_tool_use_id") != "" { // a subagent's
		return nil
	}
	switch kind := at("type"); kind {
	case "stream_event": // Claude Code
		d.partial = true
		if text := at("event", "delta", "text"); text != "" {
			return []event{{Kind: kindText, Text: text}}
		}
		return []event{{Kind: kindThinking, Text: at("event", "delta", "thinking")}}
	case "assistant", "user":
		return d.blocks(jsonrpc.Get(record, "message", "content"), kind == "assistant")
	case "message": // Gemini CLI
		if at("role") == "assistant" {
			return []event{{Kind: kindText, Text: at("content")}}
		}
	case "tool_use":
		return []event{{Kind: kindToolStart, ToolCallID: at("tool_id"), Name: at("tool_name")}}
	case "tool_result":
		return []event{{Kind: kindToolResult, ToolCallID: at("tool_id"), IsError: at("status") == "error"}}
	case "item.started", "item.completed": // Codex
		return item(jsonrpc.Get(record, "item"), kind == "item.completed")
	case "result", "turn.completed", "turn.failed":
		return []event{result(record)}
	case "":
		if e := result(record); e.Text+e.ErrorText != "" {
			return []event{e}
		}
	}
	return nil
}

func (d *dialect) blocks(content jsonrpc.Raw, spoken bool) (events []event) {
	for block := range jsonrpc.Elements(content) {
		switch textAt(block, "type") {
		case "text":
			if spoken && !d.partial {
				events = append(events, event{Kind: kindText, Text: textAt(block, "text")})
			}
		case "tool_use":
			events = append(events, event{Kind: kindToolStart, ToolCallID: textAt(block, "id"), Name: textAt(block, "name")})
		case "tool_result":
			events = append(events, event{Kind: kindToolResult, ToolCallID: textAt(block, "tool_use_id"), IsError: isTrue(block, "is_error")})
		}
	}
	return events
}

func item(it jsonrpc.Raw, completed bool) []event {
	id, text := textAt(it, "id"), textAt(it, "text")
	switch kind := textAt(it, "type"); {
	case kind == "agent_message" && completed:
		return []event{{Kind: kindText, Text: text + "\n"}, {Kind: kindResult, Text: text}}
	case kind == "reasoning" && completed:
		return []event{{Kind: kindThinking, Text: text}}
	case completed:
		return []event{{Kind: kindToolResult, ToolCallID: id, IsError: textAt(it, "status") == "failed"}}
	case kind != "agent_message" && kind != "reasoning":
		return []event{{Kind: kindToolStart, ToolCallID: id, Name: cmp.Or(textAt(it, "server"), kind)}}
	}
	return nil
}

// result reads the record that ends a run.
func result(record jsonrpc.Raw) event {
	at := func(path ...string) string { return textAt(record, path...) }
	count := func(key string) int {
		n, _ := strconv.Atoi(cmp.Or(string(jsonrpc.Get(record, "usage", key)), string(jsonrpc.Get(record, "stats", key))))
		return n
	}
	e := event{Kind: kindResult, Text: cmp.Or(at("result"), at("response"), at("text"), at("content")), ErrorText: cmp.Or(at("error", "message"), at("error"))}
	e.Usage = session.Usage{
		Input:  count("input_tokens") + count("cache_read_input_tokens") + count("cache_creation_input_tokens"),
		Output: count("output_tokens"),
	}
	if isTrue(record, "is_error") || at("status") == "error" {
		var listed []string
		for one := range jsonrpc.Elements(jsonrpc.Get(record, "errors")) {
			listed = append(listed, jsonrpc.Text(one))
		}
		e.ErrorText = cmp.Or(e.ErrorText, strings.Join(listed, "; "), e.Text, at("subtype"), "it reported an error")
	}
	return e
}

func isTrue(record jsonrpc.Raw, key string) bool { return jsonrpc.Get(record, key).Kind() == 't' }
