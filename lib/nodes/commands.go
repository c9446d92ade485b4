package nodes

import (
	"cmp"
	"maps"
	"slices"

	"ockit/lib/auth"
	"ockit/lib/wire"
)

var errUnknownRequest = &wire.Error{Code: wire.CodeInvalidRequest, Message: "unknown requestId"}

// approval is the second approval: a node's commands may be invoked.
type approval struct {
	Commands     []string `json:"commands"`
	ApprovedAtMs int64    `json:"approvedAtMs"`
}

// among returns those of commands that are approved.
func (a *approval) among(commands []string) []string {
	return slices.DeleteFunc(slices.Clone(commands), func(command string) bool { return !slices.Contains(a.Commands, command) })
}

// NodeRequest is a node whose commands wait for an operator's approval.
type NodeRequest struct {
	RequestID             string   `json:"requestId"`
	NodeID                string   `json:"nodeId"`
	DisplayName           string   `json:"displayName,omitzero"`
	Platform              string   `json:"platform,omitzero"`
	RemoteIP              string   `json:"remoteIp"`
	Caps                  []string `json:"caps"`
	Commands              []string `json:"commands"`
	RequiredApproveScopes []string `json:"requiredApproveScopes"`
	TS                    int64    `json:"ts"`
}

// NodeRequests lists the nodes that wait, oldest first.
func (r *Registry) NodeRequests() []NodeRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.SortedFunc(maps.Values(r.nodeRequests), func(a, b NodeRequest) int {
		return cmp.Or(cmp.Compare(a.TS, b.TS), cmp.Compare(a.NodeID, b.NodeID))
	})
}

// ApproveNode makes the commands of a request usable at once.
func (r *Registry) ApproveNode(requestID string, approver auth.Scopes) (NodeRequest, error) {
	return r.resolve(requestID, "approved", func(request NodeRequest) error {
		if err := approver.Require(request.RequiredApproveScopes...); err != nil {
			return err
		}
		return r.update(request.NodeID, func(d *device) {
			d.DisplayName, d.Node = request.DisplayName, &approval{request.Commands, now()}
		})
	})
}

// RejectNode drops a request. The node keeps what was approved before, and asks again when it next connects.
func (r *Registry) RejectNode(requestID string) (NodeRequest, error) {
	return r.resolve(requestID, "rejected", func(NodeRequest) error { return nil })
}

func (r *Registry) resolve(requestID, decision string, act func(NodeRequest) error) (NodeRequest, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, request := range r.nodeRequests {
		if request.RequestID != requestID {
			continue
		}
		if err := act(request); err != nil {
			return request, err
		}
		delete(r.nodeRequests, id)
		r.publish()
		resolved := wire.PairResolved{RequestID: requestID, NodeID: id, Decision: decision, TS: now()}
		r.notify(wire.EventPairResolved, resolved)
		for s := range r.sessions {
			if s.login.Device.ID == id && s.login.Role == auth.RoleNode {
				_ = s.peer.Emit(wire.EventPairResolved, resolved)
			}
		}
		return request, nil
	}
	return NodeRequest{}, errUnknownRequest
}
