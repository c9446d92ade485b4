package plugin

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"ockit/lib/plugin/finding"
)

// Route is where a plugin's HTTP handler applies. Match is "exact" or "prefix", and Auth "gateway" or "plugin".
type Route struct {
	Path, Match, Auth string
	key               string // the path as requests are matched
}

// NewRoute takes the fields as a plugin gives them.
func NewRoute(where, match, auth string) Route {
	where = "/" + strings.TrimPrefix(strings.TrimSpace(where), "/")
	return Route{where, cmp.Or(match, "exact"), auth, strings.ToLower(path.Clean(where))}
}

func (r Route) String() string { return fmt.Sprintf("%s (%s, %s)", r.Path, r.Match, r.Auth) }

// Covers reports whether r takes the requests for other's own path.
func (r Route) Covers(other Route) bool {
	return r.key == other.key || r.Match == "prefix" && strings.HasPrefix(other.key, strings.TrimSuffix(r.key, "/")+"/")
}

// Clashes reports whether one request could reach both routes, which differ in who may send it.
func (r Route) Clashes(other Route) bool {
	return r.Auth != other.Auth && (r.Covers(other) || other.Covers(r))
}

// Same reports whether the routes take the same requests.
func (r Route) Same(other Route) bool { return r.key == other.key && r.Match == other.Match }

// Compare orders the routes that cover one request: the exact one, and then the longest prefix.
func (r Route) Compare(other Route) int {
	return cmp.Or(cmp.Compare(len(other.key), len(r.key)), strings.Compare(r.Match, other.Match))
}

type route struct {
	Route
	owner *Plugin
}

func (c *call) httpRoute() {
	params := c.arg(0)
	if !c.known(params.get("path")) {
		return
	}
	rt := NewRoute(params.get("path").trimmed(), params.get("match").Text, params.get("auth").Text)
	clash := slices.IndexFunc(c.routes, func(old route) bool { return old.Clashes(rt) })
	same := slices.IndexFunc(c.routes, func(old route) bool { return old.Same(rt) })
	switch {
	case !params.get("path").hasText():
		c.adjust("http route registration missing path")
	case !params.get("auth").oneOf("gateway", "plugin"):
		c.refuse("http route registration missing or invalid auth: %s", rt.Path)
	case clash >= 0:
		c.drop(finding.Conflict, "http route overlap rejected: %v overlaps %v owned by %s", rt, c.routes[clash].Route, c.routes[clash].owner.ID)
	case same < 0:
		c.routes = append(c.routes, route{rt, c.p})
		c.accept(rt.String())
	case c.routes[same].owner != c.p:
		c.drop(finding.Conflict, "http route already registered: %s (%s) by %s", rt.Path, rt.Match, c.routes[same].owner.ID)
	default:
		c.replace(c.routes[same].String())
	}
}

// replace makes this call the one behind the plugin's earlier registration of name.
func (c *call) replace(name string) {
	for i, earlier := range c.p.Registrations {
		if earlier.Method == c.Method && earlier.Name == name {
			c.p.Registrations[i].Record = c.index
		}
	}
}
