package gateway

import (
	"cmp"
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"ockit/lib/config"
	"ockit/lib/watch"
)

// debounce lets an editor finish saving.
const debounce = 100 * time.Millisecond

var errNewSecret = errors.New("the gateway's token has changed")

// setup is all that follows from one configuration. It is replaced whole, never changed.
type setup struct {
	*Settings
	config    *config.Config
	generated bool
	doors     http.Handler
	// secretValid ends when another secret replaces this one.
	secretValid context.Context
	retire      context.CancelFunc
}

func (g *Gateway) newSetup(cfg *config.Config, settings *Settings) (s *setup, err error) {
	s = &setup{Settings: settings, config: cfg, generated: settings.Secret == "", doors: g.doors(settings)}
	if s.generated {
		s.SecretFrom = g.options.State.TokenPath()
		s.Secret, err = g.home.Token()
	}
	return s, err
}

// adopt puts a setup in force, and tells this machine's commands how to get in.
func (g *Gateway) adopt(s *setup) (err error) {
	if old := g.current.Load(); old != nil && old.Secret == s.Secret {
		s.secretValid, s.retire = old.secretValid, old.retire
	} else if s.secretValid, s.retire = context.WithCancel(context.Background()); old != nil {
		defer old.retire()
	}
	g.current.Store(s)
	g.nodes.SetPolicy(s.Nodes.Commands)
	if g.Address.Generated = s.generated; s.config.Path != "" {
		if g.Address.Config, err = filepath.Abs(s.config.Path); err != nil {
			return err
		}
	}
	return g.home.Announce(g.Address)
}

// followConfig reloads the configuration whenever one of its files changes, until ctx ends.
func (g *Gateway) followConfig(ctx context.Context) {
	first := g.current.Load()
	if first.Reload.Mode == "off" {
		return
	}
	path := cmp.Or(first.config.Path, config.Find())
	scan := func(s *watch.Set) error {
		config.Visit(path, s.File)
		return nil
	}
	for range watch.Updates(ctx, scan, watch.Options{Debounce: debounce}) {
		if _, err := os.Stat(path); err != nil && g.current.Load().config.Path == "" {
			continue // there has never been one
		}
		if err := g.reload(path); err != nil {
			log.Printf("keeping the last good configuration: %v", err)
		} else if g.current.Load().Reload.Mode == "off" {
			return
		}
	}
}

// reload names the file, so that its loss is a fault and lifts no restriction.
func (g *Gateway) reload(path string) error {
	old := g.current.Load()
	cfg, err := config.Load(path)
	if err != nil || reflect.DeepEqual(cfg, old.config) {
		return err
	}
	settings, err := SettingsOf(cfg)
	if err != nil {
		return err
	}
	next, err := g.newSetup(cfg, settings)
	if err != nil {
		return err
	}
	steps, err := g.prepareFeatures(cfg)
	if err != nil {
		return err
	}
	if err := g.kit.Reload(cfg); err != nil {
		return err
	}
	for _, apply := range steps {
		apply()
	}
	if err := g.adopt(next); err != nil {
		log.Printf("record the gateway's address: %v", err)
	}
	if next.Port != old.Port || next.Bind != old.Bind || next.CustomBindHost != old.CustomBindHost || next.TLS != old.TLS {
		log.Print("the new port, address or TLS settings apply after a restart")
	}
	log.Printf("reloaded %s", path)
	return nil
}
