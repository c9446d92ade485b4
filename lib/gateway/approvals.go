package gateway

import (
	"cmp"
	"context"
	"errors"
	"log"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/tools/approval"
	"ockit/lib/wire"
)

// approvalFeature lets operators review what waits for approval, and ask for approvals of their own.
func (g *Gateway) approvalFeature(*config.Config) (feature, error) {
	desk := g.kit.Approvals()
	desk.Attend(func(event string, payload jsonrpc.Raw) {
		var p approval.Pending
		if event == approval.EventRequested && jscompat.Parse(payload, &p) == nil {
			log.Printf(`approval %s is waiting: %q; answer it with "oc-gateway approvals"`, p.ShortID(), p.Request.Title)
		}
		g.broadcast(event, payload)
	})
	return feature{
		methods: map[string]method{
			"plugin.approval.list":         {auth.ScopeApprovals, typed(g.listApprovals)},
			"plugin.approval.request":      {auth.ScopeApprovals, typed(g.requestApproval)},
			"plugin.approval.waitDecision": {auth.ScopeApprovals, typed(g.awaitApproval)},
			"plugin.approval.resolve":      {auth.ScopeApprovals, typed(g.resolveApproval)},
		},
		events: map[string]string{approval.EventRequested: auth.ScopeApprovals, approval.EventResolved: auth.ScopeApprovals},
		run: func(ctx context.Context) {
			<-ctx.Done()
			desk.Close() // a drain admits no answer, so it must not wait for one
		},
	}, nil
}

func (g *Gateway) listApprovals(context.Context, *client, none) ([]approval.Pending, error) {
	return g.kit.Approvals().List(), nil
}

type approvalParams struct {
	approval.Request
	TwoPhase bool `json:"twoPhase"`
}

type approvalTimes struct {
	ID          string `json:"id"`
	CreatedAtMs int64  `json:"createdAtMs"`
	ExpiresAtMs int64  `json:"expiresAtMs"`
}

type approvalAccepted struct {
	approvalTimes
	Status string `json:"status"`
}

// approvalOutcome has a null decision if nobody answered.
type approvalOutcome struct {
	approvalTimes
	Decision *approval.Decision `json:"decision"`
	Reason   approval.Decision  `json:"terminalReason,omitzero"`
}

func (g *Gateway) requestApproval(ctx context.Context, c *client, params approvalParams) (any, error) {
	if err := params.Check(); err != nil {
		return nil, wire.Invalid("invalid plugin.approval.request params: %v", err)
	}
	life := ctx
	if params.TwoPhase { // its caller may come back for the decision on another connection
		life = context.WithoutCancel(ctx)
	}
	p, err := g.kit.Approvals().Request(life, params.Request)
	if err != nil {
		return nil, approvalRefusal(err)
	}
	final := func() (any, error) { return g.awaitApproval(ctx, c, ApprovalAnswer{ID: p.ID}) }
	if !params.TwoPhase {
		return final()
	}
	return twice{approvalAccepted{approvalTimes{p.ID, p.CreatedAtMs, p.ExpiresAtMs}, "accepted"}, final}, nil
}

// ApprovalAnswer is the params of plugin.approval.resolve, and without a decision those of waitDecision.
type ApprovalAnswer struct {
	ID       string            `json:"id"`
	Decision approval.Decision `json:"decision"`
}

func (g *Gateway) awaitApproval(ctx context.Context, _ *client, params ApprovalAnswer) (approvalOutcome, error) {
	p, decision, err := g.kit.Approvals().Wait(ctx, params.ID)
	outcome := approvalOutcome{approvalTimes: approvalTimes{p.ID, p.CreatedAtMs, p.ExpiresAtMs}}
	if decision.Answered() {
		outcome.Decision = &decision
	} else {
		outcome.Reason = decision
	}
	return outcome, approvalRefusal(err)
}

func (g *Gateway) resolveApproval(_ context.Context, c *client, a ApprovalAnswer) (jsonrpc.Raw, error) {
	err := g.kit.Approvals().Resolve(a.ID, a.Decision, cmp.Or(c.program.DisplayName, c.program.ID))
	return jsonrpc.Raw(`{"ok":true}`), approvalRefusal(err)
}

func approvalRefusal(err error) error {
	if err == nil || errors.Is(err, approval.ErrFull) || errors.Is(err, approval.ErrNoReviewer) {
		return err
	}
	refusal := wire.Invalid("%v", err)
	if errors.Is(err, approval.ErrUnknown) {
		refusal.Details.Reason = "APPROVAL_NOT_FOUND"
	} else if errors.Is(err, approval.ErrResolved) {
		refusal.Details.Reason = "APPROVAL_ALREADY_RESOLVED"
	}
	return refusal
}
