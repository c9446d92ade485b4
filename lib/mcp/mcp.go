// Package mcp speaks the Model Context Protocol without decoding what only passes through.
//
// A [Dialer] opens a connection to a server, whatever carries it: [Child] for a process, [Server] for tools
// in this program, and package remote for HTTP. [Guard] and era.Bridge wrap a Dialer in limits and in
// translation between revisions. Three things use one:
//
//   - [Client] lists and calls tools. Package servers makes clients from a configuration file.
//   - [Relay] offers the server on a pair of streams, such as stdin and stdout.
//   - Package streamable offers it over HTTP.
//
// So a program becomes an MCP server on stdio, for clients of every revision, with
//
//	server := mcp.Server{Info: ..., Tools: ..., Call: ...}
//	err := mcp.Relay(ctx, os.Stdin, os.Stdout, era.Bridge(server.Dial), mcp.Policy{})
//
// [StdioClient] stands apart: it is OpenClaw's createMcpStdioClient, rule for rule.
package mcp

import (
	"errors"

	"ockit/lib/jsonrpc"
)

// Conn is a client's end of a connection. Its methods are safe for concurrent use.
type Conn interface {
	// Send has no error: a request is either answered, if need be with an error response,
	// or the Receiver hears that the connection has closed.
	Send(*jsonrpc.Message)
	// Close ends the connection and frees what it owns, and must be called even after Closed.
	// A Receiver's methods must not wait for it.
	Close() error
}

// Receiver takes what a server sends. Calls may be concurrent, and may come from inside Send.
type Receiver interface {
	Receive(*jsonrpc.Message)
	// Closed says, once, that nothing more will be answered, and why.
	Closed(error)
}

// Dialer opens a connection. It does not wait for the server to answer.
type Dialer func(Receiver) (Conn, error)

// ErrClosed is the reason given when our own side closed the connection.
var ErrClosed = errors.New("the connection is closed")

// The protocol has two eras. In the legacy one a session starts with initialize, and the server may send
// requests. In the modern one each request stands alone and says in its _meta who is asking.
const (
	LegacyVersion = "2025-11-25" // the last of its era
	ModernVersion = "2026-07-28"
)

// LegacyVersions lists the revisions of the legacy era, newest first.
var LegacyVersions = []string{LegacyVersion, "2025-06-18", "2025-03-26", "2024-11-05"}

// Versions returns every revision that we speak, newest first.
func Versions() []string { return append([]string{ModernVersion}, LegacyVersions...) }

// The methods that a proxy has to understand.
const (
	MethodInitialize   = "initialize"
	MethodDiscover     = "server/discover"
	MethodPing         = "ping"
	MethodListen       = "subscriptions/listen"
	MethodSubscribe    = "resources/subscribe"
	MethodUnsubscribe  = "resources/unsubscribe"
	MethodSetLevel     = "logging/setLevel"
	MethodListTools    = "tools/list"
	MethodCallTool     = "tools/call"
	MethodGetPrompt    = "prompts/get"
	MethodReadResource = "resources/read"

	NotifyInitialized  = "notifications/initialized"
	NotifyCancelled    = "notifications/cancelled"
	NotifyProgress     = "notifications/progress"
	NotifyLog          = "notifications/message"
	NotifyUpdated      = "notifications/resources/updated"
	NotifyAcknowledged = "notifications/subscriptions/acknowledged"
)

// Keys of _meta in the modern era.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo   = "io.modelcontextprotocol/clientInfo"
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
)

// Error codes beyond those of JSON-RPC. We never make -32001, which OpenClaw takes for a fatal timeout.
const (
	CodeUnavailable    = -32000 // a limit or a deadline of ours
	CodeNoResource     = -32002 // in the legacy era
	CodeHeaderMismatch = -32020
	CodeNoCapability   = -32021
	CodeBadVersion     = -32022
)

// Implementation names a client or a server.
type Implementation struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Hello is the params of initialize.
type Hello struct {
	ProtocolVersion string      `json:"protocolVersion"`
	Capabilities    jsonrpc.Raw `json:"capabilities"`
	ClientInfo      jsonrpc.Raw `json:"clientInfo"`
}

// Welcome is the result of initialize.
type Welcome struct {
	ProtocolVersion string      `json:"protocolVersion"`
	Capabilities    jsonrpc.Raw `json:"capabilities"`
	ServerInfo      jsonrpc.Raw `json:"serverInfo"`
	Instructions    string      `json:"instructions,omitzero"`
}

// Meta returns one entry of the _meta in a message's params.
func Meta(m *jsonrpc.Message, key string) jsonrpc.Raw { return jsonrpc.Get(m.Params, "_meta", key) }

// IsModern reports whether a request belongs to the modern era.
func IsModern(request *jsonrpc.Message) bool {
	return jsonrpc.Text(Meta(request, MetaVersion)) >= ModernVersion
}

// Cancellation makes the notification that withdraws a request.
func Cancellation(id jsonrpc.Raw, reason string) *jsonrpc.Message {
	return jsonrpc.Notification(NotifyCancelled, struct {
		RequestID jsonrpc.Raw `json:"requestId"`
		Reason    string      `json:"reason"`
	}{id, reason})
}

// NotFound is the error for a method that nobody handles.
func NotFound() error { return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "Method not found") }
