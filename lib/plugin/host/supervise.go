package host

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"ockit/lib/interrupt"
	"ockit/lib/plugin"
	"ockit/lib/plugin/protocol"
)

const (
	// startPatience is how long one start holds up the next, and the plugin's other calls. It then goes on beside them.
	startPatience = 5 * time.Second
	// stopLimit is the time for all the stops of one plugin.
	stopLimit = 5 * time.Second
)

// Starter begins something that lasts as long as a plugin's process. Its ctx ends after stop has returned, or when
// the process dies; stop, which may be nil, is then not called. The calls of both must use the ctx that they get.
type Starter func(ctx context.Context, r Registration) (stop func(context.Context) error, err error)

type duty struct {
	method string
	start  Starter
}

// Supervise keeps running each plugin that registers with a method. Once the host is started, start is called
// for each such registration, and again in the new process after a crash. A plugin's other calls wait for it.
func (h *Host) Supervise(method string, start Starter) {
	h.duties = append(h.duties, duty{method, start})
}

func (h *Host) hasDuties(r *report) bool {
	return slices.ContainsFunc(r.Registrations, func(call protocol.Registration) bool {
		return slices.ContainsFunc(h.duties, func(d duty) bool { return d.method == call.Method })
	})
}

// superviseAll gives a supervisor to each plugin that needs one. The caller holds mu.
func (h *Host) superviseAll() {
	for _, m := range h.now.Load().members {
		p := m.running
		if !h.started || p == nil || m.judged.Status != plugin.Loaded {
			continue
		}
		p.mu.Lock()
		if r := p.report.Load(); p.supervisor == nil && !p.unloaded && (r.Resident || h.hasDuties(r)) {
			p.supervisor = make(chan struct{})
			go p.supervise(p.supervisor)
		}
		p.mu.Unlock()
	}
}

// dutyKey marks the context of a start or a stop. Its value is their process.
type dutyKey struct{}

// serving returns the process for a call, once its services have started.
func (p *Plugin) serving(ctx context.Context) (*process, error) {
	if pr, _ := ctx.Value(dutyKey{}).(*process); pr != nil && pr.plugin == p {
		return pr, nil
	}
	pr, err := p.process(ctx)
	p.mu.Lock()
	supervised := p.supervisor != nil
	p.mu.Unlock()
	if err == nil && supervised {
		err = pr.await(ctx, pr.serving)
	}
	return pr, err
}

func (p *Plugin) supervise(ended chan struct{}) {
	defer close(ended)
	for p.life.Err() == nil {
		if pr, err := p.process(p.life); err == nil {
			p.attend(pr)
		}
		p.mu.Lock()
		pause := time.Until(p.notBefore)
		p.mu.Unlock()
		interrupt.Sleep(p.life, pause)
	}
}

// attend runs the duties in one process, until it dies or the plugin is unloaded.
func (p *Plugin) attend(pr *process) {
	ctx, end := context.WithCancel(context.WithValue(pr.conn.Life(), dutyKey{}, pr))
	defer end()
	p.mu.Lock()
	p.failedStarts = nil
	p.mu.Unlock()
	var stops []chan func(context.Context) error
	for _, d := range p.host.duties {
		for _, r := range p.host.Registrations(d.method) {
			if r.Plugin == p && p.life.Err() == nil {
				stops = append(stops, p.begin(ctx, d, r))
			}
		}
	}
	close(pr.serving)
	select {
	case <-ctx.Done():
		return
	case <-p.life.Done():
	}
	stopping, cancel := context.WithTimeout(ctx, stopLimit)
	defer cancel()
	for _, started := range slices.Backward(stops) {
		select {
		case stop := <-started:
			if err := stop(stopping); err != nil {
				log.Printf("plugin %s: stop: %v", p.ID, err)
			}
		default: // it failed, or is still starting
		}
	}
}

// begin starts one duty, and waits a little for it. The channel gets its stop, if it comes to have one.
func (p *Plugin) begin(ctx context.Context, d duty, r Registration) chan func(context.Context) error {
	started, returned := make(chan func(context.Context) error, 1), make(chan struct{})
	go func() {
		defer close(returned)
		stop, err := d.start(ctx, r)
		if err != nil && ctx.Err() == nil {
			problem := fmt.Sprintf("%v did not start: %v", r, err)
			log.Printf("plugin %s: %s", p.ID, problem)
			p.mu.Lock()
			p.failedStarts = append(p.failedStarts, problem)
			p.mu.Unlock()
		}
		if stop != nil {
			started <- stop
		}
	}()
	select {
	case <-returned:
	case <-time.After(startPatience):
	}
	return started
}
