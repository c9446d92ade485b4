package mcptest

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"ockit/lib/jsonrpc"
)

// Lines that a legacy client starts with.
const (
	Hello = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25",` +
		`"capabilities":{"sampling":{},"elicitation":{},"roots":{}},"clientInfo":{"name":"test","version":"1"}}}`
	Ready = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// Call returns the line that calls a tool.
func Call(id any, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments)
}

// Reply returns the line with which the server answers a call with text.
func Reply(id any, text string) string {
	return fmt.Sprintf(`{"result":{"content":[{"type":"text","text":%s}]},"jsonrpc":"2.0","id":%v}`, []byte(jsonrpc.Quote(text)), id)
}

// Printing returns the arguments that make the server print some text, and then echo "ok".
func Printing(text string) string { return `{"text":"ok","print":` + string(jsonrpc.Quote(text)) + `}` }

// Text returns the first block of a tool's result, or of the response that holds it.
func Text[T ~string | ~[]byte](result T) string {
	value := jsonrpc.Raw(result)
	if inner := jsonrpc.Get(value, "result"); inner != nil {
		value = inner
	}
	for block := range jsonrpc.Elements(jsonrpc.Get(value, "content")) {
		return jsonrpc.Text(jsonrpc.Get(block, "text"))
	}
	return ""
}

// Pids reads the answer of the tool "tree". It panics if there is none, so that no check passes for want of them.
func Pids(text string) (pids []int) {
	for field := range strings.SplitSeq(strings.TrimSpace(text), " ") {
		pid, err := strconv.Atoi(field)
		if err != nil {
			panic(err)
		}
		pids = append(pids, pid)
	}
	return pids
}

// Alive returns those of some processes that still exist.
func Alive(pids []int) (alive []int) {
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			alive = append(alive, pid)
		}
	}
	return alive
}
