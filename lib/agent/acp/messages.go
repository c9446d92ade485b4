package acp

import "ockit/lib/mcp"

// The SDK's own types for these would add the whole schema to every start of oc-gateway.
type (
	initializeParams struct {
		Version      int                `json:"protocolVersion"`
		Capabilities struct{}           `json:"clientCapabilities"` // no files and no terminal: the program has its own
		Info         mcp.Implementation `json:"clientInfo"`
	}
	initializeResult struct {
		Version      int `json:"protocolVersion"`
		Capabilities struct {
			LoadSession bool `json:"loadSession"`
			MCP         struct {
				HTTP bool `json:"http"`
			} `json:"mcpCapabilities"`
		} `json:"agentCapabilities"`
	}
	sessionParams struct {
		SessionID string `json:"sessionId,omitempty"`
		Cwd       string `json:"cwd"`
		Servers   []any  `json:"mcpServers"`
	}
	sessionRef struct {
		SessionID string `json:"sessionId"`
	}
	httpServer struct {
		Type    string `json:"type"`
		Name    string `json:"name"`
		URL     string `json:"url"`
		Headers []pair `json:"headers"`
	}
	stdioServer struct {
		Name    string   `json:"name"`
		Command string   `json:"command"`
		Args    []string `json:"args"`
		Env     []pair   `json:"env"`
	}
	pair struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	promptParams struct {
		SessionID string            `json:"sessionId"`
		Prompt    []mcp.TextContent `json:"prompt"`
		Meta      promptMeta        `json:"_meta"`
	}
	promptMeta struct {
		AttemptID string `json:"ockit/attemptId"`
	}
	promptResult struct {
		StopReason string `json:"stopReason"`
		Usage      struct {
			Input  int `json:"inputTokens"`
			Output int `json:"outputTokens"`
		} `json:"usage"`
	}
)
