package page

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"ockit/lib/auth"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/web"
	"ockit/lib/workflow"
)

// Descriptor is the argument of registerControlUiDescriptor, with its plugin.
type Descriptor struct {
	PluginID       string   `json:"pluginId"`
	ID             string   `json:"id"`
	Surface        string   `json:"surface,omitzero"`
	Label          string   `json:"label"`
	Description    string   `json:"description,omitzero"`
	Placement      string   `json:"placement,omitzero"`
	Icon           string   `json:"icon,omitzero"`
	Path           string   `json:"path,omitzero"`
	Group          string   `json:"group,omitzero"`
	Order          float64  `json:"order,omitzero"`
	RequiredScopes []string `json:"requiredScopes,omitzero"`

	Schema jsonrpc.Raw `json:"schema,omitzero"`
}

// Tab is an element of the hello's controlUiTabs.
type Tab struct {
	Descriptor
	// RequiresGatewayAuth says that its frame needs a grant.
	RequiresGatewayAuth bool `json:"requiresGatewayAuth,omitzero"`

	root *web.Route // what a grant covers
}

// Action is a session action, where a descriptor has put it.
type Action struct {
	PluginID    string      `json:"pluginId"`
	ActionID    string      `json:"actionId"`
	Surface     string      `json:"surface"`
	Label       string      `json:"label"`
	Description string      `json:"description,omitzero"`
	Schema      jsonrpc.Raw `json:"schema,omitzero"` // of its payload
}

// Plugins is what the plugins add to the page, as an operator with some scopes may see it.
type Plugins struct {
	Host   *host.Host
	Routes *web.Routes
	Scopes auth.Scopes
}

// Descriptors returns those of every surface, by their order and then their label.
func (p Plugins) Descriptors() []Descriptor {
	return slices.DeleteFunc(p.all(), func(d Descriptor) bool { return p.Scopes.Require(d.RequiredScopes...) != nil })
}

func (p Plugins) all() (list []Descriptor) {
	for _, r := range p.Host.Registrations("registerControlUiDescriptor") {
		given := r.Args.At(0)
		d := Descriptor{
			PluginID: r.Plugin.ID, ID: r.Name, Surface: cmp.Or(text(given, "surface"), "session"),
			Label: cmp.Or(text(given, "label"), text(given, "name")), Description: text(given, "description"),
			Placement: text(given, "placement"), Icon: text(given, "icon"), Path: text(given, "path"),
			Schema: given.Get("schema").JSON, RequiredScopes: scopesOf(given),
		}
		if group := text(given, "group"); group == "control" || group == "agent" {
			d.Group = group
		}
		_ = given.Get("order").Decode(&d.Order) // one that is no number counts as none
		list = append(list, d)
	}
	slices.SortStableFunc(list, func(a, b Descriptor) int {
		return cmp.Or(cmp.Compare(a.Order, b.Order), strings.Compare(strings.ToLower(a.Label), strings.ToLower(b.Label)))
	})
	return list
}

func text(of host.Value, key string) string { return strings.TrimSpace(jsonrpc.Text(of.Get(key).JSON)) }

// scopesOf takes scopes that cannot be read for a restriction to admins.
func scopesOf(given host.Value) (scopes []string) {
	if given.Get("requiredScopes").Decode(&scopes) != nil {
		return []string{auth.ScopeAdmin}
	}
	for i, scope := range scopes {
		scopes[i] = strings.TrimSpace(scope)
	}
	return scopes
}

// Tabs leaves out a tab whose path leads to a protected route of another plugin.
func (p Plugins) Tabs() (tabs []Tab) {
	for _, d := range p.Descriptors() {
		where, err := url.Parse(d.Path)
		if d.Surface != "tab" || err != nil {
			continue
		}
		d.Surface, d.Schema, d.RequiredScopes = "", nil, nil // the protocol's tabs have none
		tab := Tab{Descriptor: d}
		if found := p.Routes.Find(where.Path); d.Path != "" && found.NeedsToken() {
			tab.RequiresGatewayAuth, tab.root = true, found.Routes[0]
		}
		if tab.root == nil || tab.root.Plugin.ID == d.PluginID {
			tabs = append(tabs, tab)
		}
	}
	return tabs
}

// Actions returns the buttons of the descriptors. A descriptor stands for its plugin's action of the same id.
// If there is none, it stands for each action that no descriptor names.
func (p Plugins) Actions(registered []workflow.Action) (actions []Action) {
	all := p.all()
	for _, d := range p.Descriptors() {
		if !slices.Contains([]string{"session", "tool", "run", "settings"}, d.Surface) {
			continue
		}
		hasOwn := slices.ContainsFunc(registered, d.names)
		for _, a := range registered {
			unnamed := a.PluginID == d.PluginID && !slices.ContainsFunc(all, func(other Descriptor) bool { return other.names(a) })
			if (d.names(a) || unnamed && !hasOwn) && p.Scopes.Require(a.RequiredScopes...) == nil {
				actions = append(actions, d.button(a))
			}
		}
	}
	return actions
}

func (d Descriptor) names(a workflow.Action) bool { return d.PluginID == a.PluginID && d.ID == a.ID }

func (d Descriptor) button(a workflow.Action) Action {
	label := d.Label
	if !d.names(a) {
		label += ": " + a.ID
	}
	return Action{d.PluginID, a.ID, d.Surface, label, cmp.Or(a.Description, d.Description), a.Schema}
}
