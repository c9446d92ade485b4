package inspect

import (
	"cmp"
	"slices"

	"ockit/lib/jscompat/collate"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
)

// A Report has the keys of `openclaw plugins inspect --runtime --json`, and then ours.
type Report struct {
	Plugin                   Identity            `json:"plugin"`
	Shape                    string              `json:"shape"`
	CapabilityMode           string              `json:"capabilityMode"`
	CapabilityCount          int                 `json:"capabilityCount"`
	Capabilities             []plugin.Capability `json:"capabilities"`
	TypedHooks               []Hook              `json:"typedHooks"`
	CustomHooks              []Hook              `json:"customHooks"`
	Tools                    []Tool              `json:"tools"`
	Commands                 []string            `json:"commands"`
	CLICommands              []string            `json:"cliCommands"`
	Services                 []string            `json:"services"`
	GatewayDiscoveryServices []string            `json:"gatewayDiscoveryServices"`
	GatewayMethods           []string            `json:"gatewayMethods"`
	MCPServers               []plugin.MCPServer  `json:"mcpServers"`
	LSPServers               []string            `json:"lspServers"`         // only bundles of other tools have any
	BundleCapabilities       []string            `json:"bundleCapabilities"` // likewise
	HTTPRouteCount           int                 `json:"httpRouteCount"`
	Diagnostics              []plugin.Diagnostic `json:"diagnostics"`
	Policy                   plugin.Grants       `json:"policy"`
	Compatibility            []Notice            `json:"compatibility"`

	OpenClaw string `json:"openclaw,omitzero"` // the release that it was checked against
	// Registrations has a line for each that was accepted, of whatever kind.
	Registrations []string           `json:"registrations"`
	InertCalls    []string           `json:"inertCalls"`
	Findings      []*finding.Finding `json:"findings"`
}

// Identity says which plugin a report is about, and what became of it.
type Identity struct {
	ID             string        `json:"id"`
	Name           string        `json:"name"`
	Description    string        `json:"description,omitzero"`
	Version        string        `json:"version,omitzero"`
	PackageName    string        `json:"packageName,omitzero"`
	PackageVersion string        `json:"packageVersion,omitzero"`
	Source         string        `json:"source,omitzero"`
	RootDir        string        `json:"rootDir"`
	Origin         plugin.Origin `json:"origin"`
	Enabled        bool          `json:"enabled"`
	Status         plugin.Status `json:"status"`
	Error          string        `json:"error,omitzero"`
	ToolNames      []string      `json:"toolNames"`
}

// Hook is a typed hook, or a custom one with its events.
type Hook struct {
	Name     string   `json:"name"`
	Priority *float64 `json:"priority,omitzero"`
	Events   []string `json:"events,omitzero"`
}

// Tool is one call of registerTool. A factory may have no names.
type Tool struct {
	Names    []string `json:"names"`
	Optional bool     `json:"optional"`
}

// Notice is OpenClaw's remark on a plugin's style.
type Notice struct {
	PluginID string `json:"pluginId"`
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

func newReport(p *plugin.Plugin, policy plugin.Grants, inertCalls []string) *Report {
	m, pkg := &p.Manifest, &p.Package
	r := &Report{
		Plugin: Identity{
			ID: p.ID, Name: cmp.Or(m.Name, pkg.Name, p.ID), Description: m.Description, Version: m.Version,
			PackageName: pkg.Name, PackageVersion: pkg.Version, Source: p.Entry, RootDir: p.Root, Origin: p.Origin,
			Enabled: p.Status != plugin.Disabled, Status: p.Status, Error: p.Error,
		},
		Shape: p.Shape(), Capabilities: p.Capabilities(), MCPServers: m.MCPServers(),
		Commands: p.Names("registerCommand"), CLICommands: p.Names("registerCli"),
		GatewayDiscoveryServices: p.Names("registerGatewayDiscoveryService"), GatewayMethods: p.Names("registerGatewayMethod"),
		HTTPRouteCount: len(p.Names("registerHttpRoute")),
		Diagnostics:    p.Diagnostics, Policy: policy, InertCalls: inertCalls, Findings: p.Findings,
	}
	r.CapabilityCount = len(r.Capabilities)
	r.CapabilityMode = [...]string{"none", "plain", "hybrid"}[min(r.CapabilityCount, 2)]
	for _, registration := range p.Registrations {
		r.add(registration)
	}
	for _, hooks := range [][]Hook{r.TypedHooks, r.CustomHooks} {
		collate.SortBy(hooks, func(h Hook) string { return h.Name })
	}
	if r.Shape == "hook-only" {
		r.Compatibility = []Notice{{p.ID, "hook-only", "info", "is hook-only."}}
	}
	return r
}

func (r *Report) add(reg plugin.Registration) {
	r.Registrations = append(r.Registrations, reg.String())
	switch reg.Method {
	case "on":
		r.TypedHooks = append(r.TypedHooks, Hook{Name: reg.Name, Priority: reg.Priority})
	case "registerHook":
		r.CustomHooks = append(r.CustomHooks, Hook{Name: reg.Name, Events: reg.Names})
	case "registerTool":
		r.Tools, r.Plugin.ToolNames = append(r.Tools, Tool{reg.Names, reg.Optional}), append(r.Plugin.ToolNames, reg.Names...)
	case "registerService":
		r.Services = append(r.Services, reg.Name)
	case "registerDecisionProvider":
		r.Services = append(r.Services, "decisions:"+reg.Name)
	}
}

// Count returns how many findings have one of the severities.
func (r *Report) Count(severities ...finding.Severity) (n int) {
	for _, f := range r.Findings {
		if slices.Contains(severities, f.Severity) {
			n++
		}
	}
	return n
}
