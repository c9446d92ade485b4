package host

import (
	"context"
	"errors"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
)

// hungFolder has a file for each plugin that took too long to register, with the digest of that form of it.
const hungFolder = cacheFolder + "/hung"

// slowAfter is when a person begins to wonder what a start is waiting for.
const slowAfter = 2 * time.Second

var errHung = errors.New("it did not register last time, so nothing waits for it: `oc-gateway plugins reload` tries again")

// ErrInterrupted is the error of a Load that was waiting for a plugin when a signal came.
var ErrInterrupted = errors.New("interrupted while a plugin was registering")

// Retry has the next Load wait for the plugins that hung before.
func (h *Host) Retry() {
	h.hung.Clear()
	_ = os.RemoveAll(h.dir(hungFolder)) // what stays is tried in the background
}

// runUnlessHung waits for the registrations of a plugin, unless this form of it has hung before. One that hung
// under an earlier host may only have met a busy machine, so it gets another try that nothing waits for.
func (p *Plugin) runUnlessHung() error {
	h, form := p.host, jscompat.Hash([]byte(p.key+stamp(p.setup.Source)))
	if _, hung := h.hung.Load(form); hung {
		return errHung
	}
	if noted, err := os.ReadFile(p.hungPath()); err == nil && string(noted) == form {
		h.hung.Store(form, true)
		h.retries.Go(func() { p.retry(form) })
		return errHung
	}
	notice := time.AfterFunc(slowAfter, func() {
		// It goes to stderr even while a command keeps the log quiet.
		log.New(os.Stderr, log.Prefix(), log.Flags()).Printf("plugin %s: waiting up to %v for it to register", p.ID, h.opts.Patience)
	})
	defer notice.Stop()
	signalled, release := interrupt.Hold()
	defer release()
	uninterrupted := context.AfterFunc(signalled, func() { p.end(ErrInterrupted) })
	err := p.run()
	if !uninterrupted() {
		p.unload()
		return ErrInterrupted
	}
	if errors.Is(err, errNoReport) {
		h.hung.Store(form, true)
		_ = writePrivate(p.hungPath(), []byte(form)) // without it the next start waits again
	}
	return err
}

func (p *Plugin) hungPath() string {
	return filepath.Join(p.host.dir(hungFolder), url.PathEscape(p.ID)+"."+p.setup.Mode)
}

// retry runs a plugin that is not in force, and loads the configuration again if it registers.
func (p *Plugin) retry(form string) {
	h := p.host
	defer context.AfterFunc(h.life, func() { p.end(errUnloaded) })()
	err := p.run()
	p.unload()
	if errors.Is(err, errNoReport) || errors.Is(err, errUnloaded) {
		return
	}
	h.hung.Delete(form)
	_ = os.Remove(p.hungPath()) // h.Retry may have done so
	if err != nil {
		log.Printf("plugin %s: %v", p.ID, err)
		return
	}
	log.Printf("plugin %s: it has registered after all", p.ID)
	h.loading.Lock()
	defer h.loading.Unlock()
	if err := h.load(h.cfg); err != nil && !h.closed {
		log.Printf("plugin %s: %v", p.ID, err)
	}
}
