package gateway

import (
	"context"
	"slices"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/nodes"
	"ockit/lib/wire"
)

// pairingFeature has both approvals of a node, and their revocation.
func (g *Gateway) pairingFeature(*config.Config) (feature, error) {
	return feature{methods: map[string]method{
		"device.pair.list":    {auth.ScopePairing, typed(g.listDevices)},
		"device.pair.approve": {auth.ScopePairing, typed(g.approveDevice)},
		"device.pair.reject":  {auth.ScopePairing, typed(g.rejectDevice)},
		"device.pair.remove":  {auth.ScopePairing, typed(g.removeDevice)},
		"device.token.revoke": {auth.ScopePairing, typed(g.revokeToken)},
		"node.pair.list":      {auth.ScopePairing, typed(g.listNodePairings)},
		"node.pair.approve":   {auth.ScopePairing, typed(g.approveNode)},
		"node.pair.reject":    {auth.ScopePairing, typed(g.rejectNode)},
		"node.pair.remove":    {auth.ScopePairing, typed(g.removeNode)},
	}, events: map[string]string{
		nodes.EventDeviceRequested: auth.ScopePairing,
		nodes.EventDeviceResolved:  auth.ScopePairing,
		nodes.EventNodeRequested:   auth.ScopePairing,
		wire.EventPairResolved:     auth.ScopePairing,
	}}, nil
}

// Decision is the params of an approval or a rejection.
type Decision struct {
	RequestID string `json:"requestId"`
}

// DeviceRef is the params, and the answer, of a removal or a revocation.
type DeviceRef struct {
	DeviceID string `json:"deviceId"`
	Role     string `json:"role,omitzero"`
}

// NodePairings is the answer to node.pair.list.
type NodePairings struct {
	Pending []nodes.NodeRequest `json:"pending"`
	Paired  []nodes.Info        `json:"paired"`
}

type deviceApproved struct {
	Decision
	Device nodes.Paired `json:"device"`
}

type nodeApproved struct {
	Decision
	Node nodes.Info `json:"node"`
}

// mayManage lets a device that came in by its own token manage no other pairing than its own as an operator,
// unless it is an admin.
func (c *client) mayManage(deviceID, role string) error {
	if c.byDeviceToken && (deviceID != c.deviceID || role != auth.RoleOperator) {
		return c.scopes.Require(auth.ScopeAdmin)
	}
	return nil
}

func (g *Gateway) listDevices(context.Context, *client, none) (nodes.DeviceList, error) {
	return g.nodes.Devices(), nil
}

// mayDecide is mayManage for the device behind a request.
func (g *Gateway) mayDecide(c *client, d Decision) error {
	for _, request := range g.nodes.Devices().Pending {
		if request.RequestID == d.RequestID {
			return c.mayManage(request.DeviceID, request.Role)
		}
	}
	return nil
}

func (g *Gateway) approveDevice(_ context.Context, c *client, d Decision) (deviceApproved, error) {
	if err := g.mayDecide(c, d); err != nil {
		return deviceApproved{}, err
	}
	device, err := g.nodes.ApproveDevice(d.RequestID, c.scopes)
	return deviceApproved{d, device}, err
}

func (g *Gateway) rejectDevice(_ context.Context, c *client, d Decision) (nodes.DeviceRequest, error) {
	if err := g.mayDecide(c, d); err != nil {
		return nodes.DeviceRequest{}, err
	}
	return g.nodes.RejectDevice(d.RequestID)
}

func (g *Gateway) removeDevice(_ context.Context, c *client, ref DeviceRef) (DeviceRef, error) {
	return ref, g.revoke(c, ref.DeviceID, auth.RoleOperator, auth.RoleNode)
}

func (g *Gateway) revokeToken(_ context.Context, c *client, ref DeviceRef) (DeviceRef, error) {
	return ref, g.revoke(c, ref.DeviceID, ref.Role)
}

func (g *Gateway) removeNode(_ context.Context, c *client, ref nodeRef) (nodeRef, error) {
	return ref, g.revoke(c, ref.NodeID, auth.RoleNode)
}

func (g *Gateway) revoke(c *client, deviceID string, roles ...string) error {
	for _, role := range roles {
		if err := c.mayManage(deviceID, role); err != nil {
			return err
		}
	}
	return g.nodes.Revoke(deviceID, roles...)
}

func (g *Gateway) listNodePairings(context.Context, *client, none) (NodePairings, error) {
	approved := slices.DeleteFunc(g.nodes.List(), func(info nodes.Info) bool { return info.ApprovedAtMs == 0 })
	return NodePairings{g.nodes.NodeRequests(), approved}, nil
}

func (g *Gateway) approveNode(ctx context.Context, c *client, d Decision) (nodeApproved, error) {
	request, err := g.nodes.ApproveNode(d.RequestID, c.scopes)
	if err != nil {
		return nodeApproved{}, err
	}
	info, err := g.describeNode(ctx, c, nodeRef{request.NodeID})
	return nodeApproved{d, info}, err
}

func (g *Gateway) rejectNode(_ context.Context, _ *client, d Decision) (nodes.NodeRequest, error) {
	return g.nodes.RejectNode(d.RequestID)
}
