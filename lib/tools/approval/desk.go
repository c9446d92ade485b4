// Package approval holds the actions that wait for a person's decision. No answer means no.
//
//	decision, err := desk.Ask(ctx, approval.Request{Title: "Deploy", Description: "Deploy to production."})
//	if err != nil || !decision.Allows() { ... }
//
// Nothing is stored: a request ends with the process, as does the action that waits for it.
package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"ockit/lib/jsonrpc"
)

// The events of a Desk, as the gateway protocol names them.
const (
	EventRequested = "plugin.approval.requested"
	EventResolved  = "plugin.approval.resolved"
)

const (
	idPrefix = "plugin:"
	// maxPending is far more than people can answer.
	maxPending = 1000
	// afterlife is how long a decision can still be fetched.
	afterlife = time.Minute
)

// Why a request or an answer is refused.
var (
	ErrNoReviewer = errors.New("nobody can be asked")
	ErrFull       = fmt.Errorf("%d approvals are waiting already", maxPending)
	ErrUnknown    = errors.New("unknown or expired approval id")
	ErrResolved   = errors.New("approval already resolved")
)

// Pending is a request that waits, and the payload of [EventRequested].
type Pending struct {
	Kind        string  `json:"approvalKind"`
	ID          string  `json:"id"`
	Request     Request `json:"request"`
	CreatedAtMs int64   `json:"createdAtMs"`
	ExpiresAtMs int64   `json:"expiresAtMs"`
}

// Resolution is the payload of [EventResolved]. A request that nobody answered is denied, and has a Reason.
type Resolution struct {
	ID         string   `json:"id"`
	Decision   Decision `json:"decision"`
	Reason     Decision `json:"terminalReason,omitzero"`
	ResolvedBy string   `json:"resolvedBy,omitzero"`
	TS         int64    `json:"ts"`
	Request    Request  `json:"request"`
}

type record struct {
	Pending
	seq      int
	decision Decision
	done     chan struct{} // closed once decision is set
	release  func()
}

// Desk is safe for concurrent use. The zero Desk refuses every request until it is attended.
type Desk struct {
	mu       sync.Mutex
	announce func(event string, payload jsonrpc.Raw)
	records  map[string]*record
	seq      int
	waiting  int
}

// Attend opens the desk. announce tells reviewers of each event, in order: it must neither block nor call the desk.
func (d *Desk) Attend(announce func(event string, payload jsonrpc.Raw)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.announce, d.records = announce, map[string]*record{}
}

// Close cancels what is waiting, and refuses further requests.
func (d *Desk) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, r := range d.records {
		d.settle(r, Cancelled, "")
	}
	d.announce = nil
}

// Ask is Request and then Wait. The caller must then check again that it is still entitled to act.
func (d *Desk) Ask(ctx context.Context, request Request) (Decision, error) {
	p, err := d.Request(ctx, request)
	if err != nil {
		return Cancelled, err
	}
	_, decision, err := d.Wait(ctx, p.ID)
	return decision, err
}

// Request is OpenClaw's requestApproval. It cuts the title and description to their bounds, and refuses a detail
// that is over its own. The request has its own time limit, and is cancelled if ctx ends.
func (d *Desk) Request(ctx context.Context, request Request) (Pending, error) {
	shown, err := request.shown()
	if err != nil {
		return Pending{}, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.announce == nil {
		return Pending{}, ErrNoReviewer
	} else if d.waiting >= maxPending {
		return Pending{}, ErrFull
	}
	d.seq, d.waiting = d.seq+1, d.waiting+1
	now, limit := time.Now(), request.timeout()
	r := &record{Pending: Pending{"plugin", idPrefix + uuid.NewString(), shown, now.UnixMilli(), now.Add(limit).UnixMilli()}, seq: d.seq, done: make(chan struct{})}
	lapse := func(why Decision) func() {
		return func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.settle(r, why, "")
		}
	}
	timer, unwatch := time.AfterFunc(limit, lapse(TimedOut)), context.AfterFunc(ctx, lapse(Cancelled))
	r.release = func() { timer.Stop(); unwatch() }
	d.records[r.ID] = r
	d.announce(EventRequested, jsonrpc.Encode(r.Pending))
	return r.Pending, nil
}

// settle ends a request, unless it has ended. The caller holds the lock.
func (d *Desk) settle(r *record, decision Decision, by string) {
	if r.decision != "" {
		return
	}
	r.decision, d.waiting = decision, d.waiting-1
	r.release()
	close(r.done)
	event := Resolution{ID: r.ID, Decision: decision, ResolvedBy: by, TS: time.Now().UnixMilli(), Request: r.Request}
	if !decision.Answered() {
		event.Decision, event.Reason = Deny, decision
	}
	d.announce(EventResolved, jsonrpc.Encode(event))
	time.AfterFunc(afterlife, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.records, r.ID)
	})
}

// Wait is OpenClaw's waitForApproval. Once ctx has ended the decision is Cancelled, whatever a reviewer said.
func (d *Desk) Wait(ctx context.Context, id string) (Pending, Decision, error) {
	d.mu.Lock()
	r := d.records[id]
	d.mu.Unlock()
	if r == nil {
		return Pending{}, Cancelled, ErrUnknown
	}
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return r.Pending, Cancelled, nil //nolint:nilerr // a cancellation is a decision
	}
	return r.Pending, r.decision, nil
}

// List returns what is waiting, the oldest first.
func (d *Desk) List() []Pending {
	d.mu.Lock()
	defer d.mu.Unlock()
	list := []Pending{}
	for _, r := range d.records {
		if r.decision == "" {
			list = append(list, r.Pending)
		}
	}
	slices.SortFunc(list, func(a, b Pending) int { return cmp.Compare(d.records[a.ID].seq, d.records[b.ID].seq) })
	return list
}

// Resolve gives a reviewer's decision. The id may be cut short, as long as only one starts so.
// Giving the same decision again is no error.
func (d *Desk) Resolve(id string, decision Decision, by string) error {
	if !decision.Answered() {
		return errors.New("invalid decision")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch r := d.find(id); {
	case r == nil, r.decision != "" && !r.decision.Answered():
		return ErrUnknown
	case r.decision != "" && r.decision != decision:
		return ErrResolved
	case !slices.Contains(r.Request.Allowed, decision):
		return fmt.Errorf("%s is unavailable for this plugin approval", decision)
	default:
		d.settle(r, decision, by)
		return nil
	}
}

// find counts the requests that have just ended too, so that an answer meant for one never goes to another.
func (d *Desk) find(start string) (found *record) {
	if start = strings.TrimPrefix(strings.TrimSpace(start), idPrefix); start == "" {
		return nil
	}
	for id, r := range d.records {
		if strings.HasPrefix(id, idPrefix+start) {
			if found != nil {
				return nil
			}
			found = r
		}
	}
	return found
}

// ShortID returns as much of an id as people need.
func (p Pending) ShortID() string { return fmt.Sprintf("%.8s", strings.TrimPrefix(p.ID, idPrefix)) }
