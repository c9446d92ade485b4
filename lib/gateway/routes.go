package gateway

import (
	"net/http"

	"ockit/lib/config"
	"ockit/lib/plugin/host/web"
)

// routeFeature lets plugins have HTTP routes.
func (g *Gateway) routeFeature(*config.Config) (feature, error) {
	g.routes = web.Offer(g.kit.Plugins(), g.calls.extend)
	return feature{}, nil
}

// withPluginRoutes gives plugins the requests that are not for one of the gateway's own paths.
func (g *Gateway) withPluginRoutes(own *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found := g.routes.Find(r.URL.Path)
		granted := g.grants.Admit(r, found)
		switch _, draining := g.calls.state(); {
		case len(found.Routes) == 0 || takes(own, r):
			own.ServeHTTP(w, r)
		case draining:
			refuse(w, http.StatusServiceUnavailable, "unavailable", errDraining.Message)
		case granted != nil:
			granted.ServeHTTP(w, r)
		case found.NeedsToken():
			g.guard(found).ServeHTTP(w, r)
		default:
			found.ServeHTTP(w, r)
		}
	})
}

func takes(mux *http.ServeMux, r *http.Request) bool {
	_, pattern := mux.Handler(r)
	return pattern != ""
}

// extend is begin for work that an admitted call leaves behind, which a drain takes on as long as it still waits.
func (c *calls) extend() (end func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.idle != nil && c.running == 0 {
		return nil, false
	}
	c.running++
	return c.end, true
}
