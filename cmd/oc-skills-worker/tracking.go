package main

import (
	"errors"
	"fmt"

	"ockit/lib/clawhub"
	"ockit/lib/jscompat"
	"ockit/lib/skills/install"
	"ockit/lib/worker"
)

// trackingRequest has the fields of every operation whose name starts with "clawhub".
type trackingRequest struct {
	Slug            string      `json:"slug"`
	RequestedSlug   string      `json:"requestedSlug"`
	Requested       clawhub.Ref `json:"requested"`
	SkillDir        string      `json:"skillDir"`
	BaseURL         string      `json:"baseUrl"`
	Force           bool        `json:"force"`
	Integrity       string      `json:"integrity"`
	ExpectedVersion string      `json:"expectedVersion"`
	PreviousVersion string      `json:"previousVersion"`
	clawhub.Selector
	Lock         clawhub.Lock     `json:"lock"`
	Origin       *jscompat.Object `json:"origin"`
	Verification *jscompat.Object `json:"verification"`
}

type trackingReply struct {
	Result *any   `json:"result,omitzero"`
	Error  string `json:"error,omitzero"`
}

// outcome is how the wire says yes or no inside a result.
type outcome struct {
	OK    bool         `json:"ok"`
	Code  clawhub.Code `json:"code,omitzero"`
	Slug  string       `json:"slug,omitzero"`
	Error string       `json:"error,omitzero"`

	Plan      *clawhub.Plan `json:"plan,omitzero"`
	Action    string        `json:"action,omitzero"`
	Integrity string        `json:"integrity,omitzero"`
}

func outcomeOf(err error) outcome {
	if err != nil {
		return outcome{Error: err.Error()}
	}
	return outcome{OK: true}
}

func (h host) tracked() clawhub.Workspace { return clawhub.Workspace{Dir: h.workspace, Jail: h.jail} }

// tracking answers a ClawHub operation. Its failure is a reply too, unless the request is no JSON object.
func (h host) tracking(operation string, data []byte) (any, error) {
	if err := worker.ParseObject(data, &struct{}{}); err != nil {
		return nil, err
	}
	result, err := typed(func(req trackingRequest) (any, error) { return track(h.tracked(), operation, req) })(data)
	if err != nil {
		return trackingReply{Error: err.Error()}, nil //nolint:nilerr // it is the reply
	}
	return trackingReply{Result: &result}, nil
}

func track(ws clawhub.Workspace, operation string, req trackingRequest) (any, error) {
	if req.Lock.Skills == nil && (operation == "clawhubUpdateSlug" || operation == "clawhubUpdateTarget") {
		return nil, errors.New("the request has no lock")
	}
	switch operation {
	case "clawhubReadLock":
		return ws.ReadLock()
	case "clawhubCheckInstall":
		return nil, ws.CheckInstall(req.Slug, req.Force)
	case "clawhubReadFiles":
		if err := childOf(ws.SkillsDir(), req.SkillDir); err != nil {
			return nil, err
		}
		tree, err := ws.ReadTree(req.SkillDir)
		return tree.Files(), err
	case "clawhubRecordInstall":
		return nil, ws.RecordInstall(req.SkillDir, req.Origin, req.Verification)
	case "clawhubPlanRemoval":
		plan, err := ws.PlanRemoval(req.Slug, req.ExpectedVersion)
		return judged(outcome{Plan: plan}, err)
	case "clawhubUpdateGuard":
		plan, err := ws.UpdateGuard(req.Slug, req.PreviousVersion)
		result, err := judged(outcome{Plan: plan}, err)
		result.Code = ""
		return result, err
	case "clawhubPreflight":
		installed, err := ws.Preflight(req.Requested, req.Version, req.Integrity)
		action := "install"
		if installed {
			action = "reuse"
		}
		return judged(outcome{Action: action, Integrity: req.Integrity}, err)
	case "clawhubUpdateSlug":
		return ws.UpdateSlug(req.RequestedSlug, req.Lock)
	case "clawhubUpdateTarget":
		return updateTarget(ws, req)
	case "clawhubVerifyTarget":
		return verifyTarget(ws, req), nil
	}
	return nil, fmt.Errorf("unknown operation %q", operation)
}

// judged returns yes if there is no error, and makes a result of a refusal.
func judged(yes outcome, err error) (outcome, error) {
	if refusal, ok := errors.AsType[*clawhub.Refusal](err); ok {
		return outcome{Code: refusal.Code, Error: err.Error()}, nil
	}
	yes.OK = true
	return yes, err
}

func updateTarget(ws clawhub.Workspace, req trackingRequest) (any, error) {
	target, err := ws.UpdateTarget(req.Slug, req.Lock, req.BaseURL)
	if result, err := judged(outcome{}, err); !result.OK {
		return outcome{Slug: req.Slug, Error: result.Error}, err
	}
	return struct {
		OK bool `json:"ok"`
		clawhub.UpdateTarget
	}{true, target}, err
}

func verifyTarget(ws clawhub.Workspace, req trackingRequest) any {
	target, err := ws.VerifyTarget(req.Slug, req.Selector, req.BaseURL)
	if err != nil {
		return outcomeOf(err)
	}
	return struct {
		OK bool `json:"ok"`
		clawhub.VerifyTarget
	}{true, target}
}

func (h host) recordSource(req trackingRequest) (any, error) {
	return nil, install.RecordSource(h.tracked(), req.Origin)
}
