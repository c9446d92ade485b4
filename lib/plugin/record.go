package plugin

import (
	"slices"

	"ockit/lib/jscompat"
	"ockit/lib/plugin/finding"
)

// Mode is api.registrationMode.
type Mode string

// The modes. A Gateway uses Full, and `openclaw plugins inspect` ToolDiscovery.
const (
	Full          Mode = "full"
	Discovery     Mode = "discovery"
	ToolDiscovery Mode = "tool-discovery"
	SetupRuntime  Mode = "setup-runtime"
	SetupOnly     Mode = "setup-only"
	CLIMetadata   Mode = "cli-metadata"
)

func (m Mode) isSetup() bool { return m == SetupRuntime || m == SetupOnly }

// records reports whether a method has any effect in the mode.
func (m Mode) records(method string) bool {
	switch method {
	case "registerCli", "registerNodeCliFeature":
		return true
	case "registerChannel", "registerNodeHostCommand":
		return m != CLIMetadata
	case "registerHttpRoute", "registerGatewayMethod", "registerSessionCatalog":
		return m != CLIMetadata && m != SetupOnly
	}
	return m != CLIMetadata && !m.isSetup()
}

// Outcome is what running a plugin's entry gave.
type Outcome struct {
	Definition Value    `json:"definition"` // the entry's id, name, description, version and kind
	Records    []Record `json:"records"`
	Failure    *Failure `json:"failure,omitzero"`
}

// Record is one call of an api method.
type Record struct {
	Method string       `json:"method"`
	Args   []Value      `json:"args"`
	Site   finding.Site `json:"site"`
	Flat   bool         `json:"flat,omitzero"` // not called through a group such as api.session.state
	Late   bool         `json:"late,omitzero"` // register had returned
}

// Failure is what stopped a plugin. A host may run on past it, so that one report has every fault.
type Failure struct {
	Finding finding.Finding `json:"finding"`
	// Error is how OpenClaw words it, if that is not the finding's message.
	Error string `json:"error,omitzero"`
	// Phase is "load" or "register", or "" for a check of OpenClaw's own.
	Phase string `json:"phase"`
	// After is how many records came before it.
	After int `json:"after"`
	// Unproven marks a failure that may come from the way in which the host ran the plugin.
	Unproven bool `json:"unproven,omitzero"`
}

// A Value is a JavaScript value as far as the rules look into it. The zero Value is undefined or null.
// The tests on an unknown value all pass, so that no plugin is blamed for what could not be seen.
type Value struct {
	Type   string           `json:"type,omitzero"` // as typeof says, or "array", or "unknown"
	Text   string           `json:"text,omitzero"`
	Number float64          `json:"number,omitzero"` // 1 for true
	Items  []Value          `json:"items,omitzero"`
	Fields map[string]Value `json:"fields,omitzero"`
	Open   bool             `json:"open,omitzero"` // it may have further fields
}

const unknown = "unknown"

func (v Value) unknown() bool       { return v.Type == unknown }
func (v Value) given() bool         { return v.Type != "" && !v.unknown() }
func (v Value) is(kind string) bool { return v.Type == kind || v.unknown() }
func (v Value) isTrue() bool        { return v.Type == "boolean" && v.Number == 1 }
func (v Value) trimmed() string     { return jscompat.Trim(v.Text) }
func (v Value) hasText() bool       { return v.trimmed() != "" || v.unknown() }

func (v Value) oneOf(texts ...string) bool { return v.unknown() || slices.Contains(texts, v.Text) }

func (v Value) get(key string) Value {
	field, ok := v.Fields[key]
	if !ok && (v.Open || v.unknown()) {
		return Value{Type: unknown}
	}
	return field
}

// list returns the items of an array, and takes any other value for a list of one.
func (v Value) list() []Value {
	if v.Type == "array" || v.Type == "" {
		return v.Items
	}
	return []Value{v}
}

// distinct returns the strings among values that are not blank, each once.
func distinct(values []Value) (list []string) {
	for _, v := range values {
		if s := v.trimmed(); s != "" && !slices.Contains(list, s) {
			list = append(list, s)
		}
	}
	return list
}
