package host

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var mcpCall = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bMCP\.(\w+)\.(\w+)\s*\(`) })

// warnOfMisnamed tells of each server or tool that source calls and that does not exist.
// For those the engine says only "not a function", or that something is undefined.
func (h *Host) warnOfMisnamed(ctx context.Context, source string, warn func(string)) {
	for _, match := range mcpCall().FindAllStringSubmatch(source, -1) {
		id, name := match[1], match[2]
		if len(h.servers) == 0 {
			warn("there are no MCP servers; --config names them")
		} else if s := h.server(id); s == nil {
			warn(fmt.Sprintf("MCP.%s is not a server; MCP.$api() lists them", id))
		} else if advice := s.adviseOn(ctx, name); advice != "" {
			warn(fmt.Sprintf("MCP.%s.%s is not a tool; %s", id, name, advice))
		}
	}
}

// adviseOn returns what to do about a name that the server is known to lack, or "".
func (s *server) adviseOn(ctx context.Context, name string) string {
	tools := s.knownTools(ctx)
	if tools == nil || slices.ContainsFunc(tools, func(t *tool) bool { return t.Path[1] == name }) {
		return ""
	}
	for _, t := range tools {
		if t.Name == name || strings.EqualFold(t.Path[1], strings.ReplaceAll(name, "_", "")) {
			return "call " + t.CallableName
		}
	}
	return "MCP." + s.id + ".$api() lists them"
}
