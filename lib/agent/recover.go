package agent

import (
	"context"
	"errors"
	"log"
	"time"

	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
	"ockit/lib/workspace"
	"ockit/lib/workspace/bootstrap"
)

const (
	// nodePatience outlasts the longest pause of a node between its attempts to connect.
	nodePatience = 2 * time.Minute
	nodePoll     = 250 * time.Millisecond
)

// Recover takes up the Durable runs of a gateway that ended before them, once. One that had not begun is queued
// again. One that had is ended, because its tools may have acted; its message is in the transcript, for the next turn.
// Only the gateway of a state folder may call it, or Find, or Start with a Durable request.
func (r *Runner) Recover() {
	r.recovery.Do(func() {
		if err := r.requeue(context.Background()); err != nil {
			log.Printf("take up the turns of the last gateway: %v", err)
		}
	})
}

func (r *Runner) requeue(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	open, err := r.opts.Sessions.OpenRuns(ctx)
	if err != nil {
		return err
	}
	for _, stored := range open {
		req := Request{recovered: true}
		if stored.State == session.Queued && jscompat.Parse([]byte(stored.Request), &req) == nil {
			r.enqueue(req, nil)
		} else if err := r.opts.Sessions.EndRun(ctx, stored.ID, jsonrpc.Encode(interrupted(stored.ID))); err != nil {
			return err
		}
	}
	return nil
}

func interrupted(id string) Outcome {
	return Outcome{RunID: id, Status: Failed, Error: "the gateway ended during this turn", EndedAt: time.Now().UnixMilli()}
}

// awaitWorkspace gives the node of a remote workspace time to find the gateway that has just started.
func (t *Turn) awaitWorkspace(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, nodePatience)
	defer cancel()
	for !isClosed(t.runner.draining) {
		_, err := t.runner.opts.Kit.Context(ctx, t.AgentID, bootstrap.Request{Scope: bootstrap.InstructionsOnly, Audience: bootstrap.Direct})
		if !errors.Is(err, workspace.ErrUnavailable) {
			return
		}
		if !interrupt.Sleep(ctx, nodePoll) {
			return
		}
	}
}
