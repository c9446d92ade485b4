package gateway

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"ockit/lib/config"
)

// feature is what one file of this package adds to the gateway. Any field may be nil.
type feature struct {
	methods map[string]method
	// events maps each event that it broadcasts to the scope that an operator needs to hear it.
	events map[string]string
	// routes are by pattern of http.ServeMux. Host and Origin are checked for them; Gateway.guard adds the token.
	routes map[string]http.Handler
	// reload prepares a changed configuration. An error keeps the old one everywhere,
	// so nothing may change before apply, which runs only if no other part has failed.
	reload func(*config.Config) (apply func(), err error)
	// run works in the background from the start. Its context ends when the drain begins.
	run func(context.Context)
	// close runs after the last call has ended, and before the kit closes.
	close func()
}

// openers lists the features. Each is opened after the kit and those before it, and closed in reverse.
func (g *Gateway) openers() []func(*config.Config) (feature, error) {
	return []func(*config.Config) (feature, error){
		g.toolFeature,
		g.nodeFeature,
		g.pairingFeature,
		g.agentFeature,
		g.channelFeature,
		g.cronFeature,
		g.leaseFeature,
		g.approvalFeature,
		g.workflowFeature,
		g.routeFeature,
		g.pageFeature,
		g.discoveryFeature,
		g.discussionFeature,
		g.pluginFeature,
		g.defaultCommandsFeature,
		g.hookFeature, // after the plugins, which must still run when it closes
	}
}

func (g *Gateway) openFeatures(cfg *config.Config) error {
	g.methods, g.events = map[string]method{"health": {anyone, typed(g.health)}}, map[string]string{}
	for _, open := range g.openers() {
		f, err := open(cfg)
		if err != nil {
			return err
		}
		g.features = append(g.features, f)
		if err := merge(g.methods, f.methods); err != nil {
			return err
		}
		if err := merge(g.events, f.events); err != nil {
			return err
		}
	}
	return nil
}

func merge[V any](table, more map[string]V) error {
	for name, value := range more {
		if _, taken := table[name]; taken {
			return fmt.Errorf("two parts of the gateway define %s", name)
		}
		table[name] = value
	}
	return nil
}

// prepareFeatures returns the steps that put cfg in force.
func (g *Gateway) prepareFeatures(cfg *config.Config) (steps []func(), err error) {
	for _, f := range g.features {
		if f.reload == nil {
			continue
		}
		apply, err := f.reload(cfg)
		if err != nil {
			return nil, err
		}
		steps = append(steps, apply)
	}
	return steps, nil
}

func (g *Gateway) closeFeatures() {
	for _, f := range slices.Backward(g.features) {
		if f.close != nil {
			f.close()
		}
	}
}
