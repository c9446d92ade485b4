// Package protocol is what a host and a plugin's process say to each other: JSON-RPC 2.0, one message a line.
// docs/plugin-protocol.md describes it for other languages.
package protocol

import "ockit/lib/jsonrpc"

// Version changes when a plugin that was written for the last one could break.
const Version = 1

// MaxMessageBytes is the longest line in either direction.
const MaxMessageBytes = 32 << 20

// What the host sends.
const (
	MethodRegister = "register" // Setup, answered by Report
	MethodCall     = "call"     // Call, answered by Return
	MethodPing     = "ping"     // any answer shows that the plugin is not stuck
	MethodCancel   = "cancel"   // Cancel, a notification
	MethodRelease  = "release"  // Release, a notification
)

// What a plugin sends. Both take a Request, and are answered by Return.
const (
	MethodAPI      = "api"
	MethodCallback = "callback"
)

// Setup is all that a plugin is told.
type Setup struct {
	Protocol     int         `json:"protocol"`
	ID           string      `json:"id"`
	Name         string      `json:"name"`
	Version      string      `json:"version,omitzero"`
	Description  string      `json:"description,omitzero"`
	Source       string      `json:"source"`
	RootDir      string      `json:"rootDir"`
	Mode         string      `json:"registrationMode"`
	Config       jsonrpc.Raw `json:"config"`
	PluginConfig jsonrpc.Raw `json:"pluginConfig"`
	StateDir     string      `json:"stateDir"`
	HostVersion  string      `json:"hostVersion"` // the OpenClaw release that the host stands for
	// Methods are the flat methods of api, and Served those of its members that the host answers.
	Methods []string         `json:"methods"`
	Served  map[string]Style `json:"served"`
	// Mark is in every Ref, so that no data can pass for one.
	Mark string `json:"mark"`
	// OpenClaw is the folder of an installed openclaw package, if the host knows one.
	OpenClaw string `json:"openclaw,omitzero"`
}

// Style is how JavaScript sees a function of the host.
type Style string

// The styles.
const (
	Promise  Style = ""         // it returns a promise
	Blocking Style = "blocking" // it returns the value itself, and the plugin waits
	Notice   Style = "notice"   // it returns nothing, and the plugin does not wait
)

// Report is what a plugin registers.
type Report struct {
	// Definition may have an id, name, description, version and kind.
	Definition    jsonrpc.Raw    `json:"definition,omitzero"`
	Registrations []Registration `json:"registrations"`
	// Files are those whose change could change the report, beside the manifest and the entry.
	Files []string `json:"files,omitzero"`
}

// Registration is one call of an api method. A function among its arguments is a Handle.
type Registration struct {
	Method string        `json:"method"`
	Args   []jsonrpc.Raw `json:"args"`
}

// HandleKey is the one key of a Handle.
const HandleKey = "$fn"

// Handle stands for a function of the plugin.
type Handle struct {
	Fn string `json:"$fn"`
}

// Ref stands for something of the host's. Its kind is "callback", "signal" or the name of an adapter.
type Ref struct {
	Mark  string      `json:"$host"`
	Kind  string      `json:"kind"`
	ID    int64       `json:"id,omitzero"`
	Style Style       `json:"style,omitzero"`
	Value jsonrpc.Raw `json:"value,omitzero"`
}

// Call asks the plugin to run a function.
type Call struct {
	Fn   string      `json:"fn"`
	Args jsonrpc.Raw `json:"args"`
}

// Request asks the host to run a member of api by its name, or a callback by its id.
type Request struct {
	Name  string        `json:"name,omitzero"`
	ID    int64         `json:"id,omitzero"`
	Args  []jsonrpc.Raw `json:"args"`
	Group string        `json:"group,omitzero"`
}

// Return is the result of a function. No Value is undefined.
type Return struct {
	Value jsonrpc.Raw `json:"value,omitzero"`
	// Group, here and in a Request, names the handles in the message, for a later Release.
	Group string `json:"group,omitzero"`
}

// Cancel says that nobody waits for a request any more, or that a signal has fired.
type Cancel struct {
	ID     int64 `json:"id,omitzero"`
	Signal int64 `json:"signal,omitzero"`
}

// Release says that the handles of a group will not be called again.
type Release struct {
	Group string `json:"group"`
}
