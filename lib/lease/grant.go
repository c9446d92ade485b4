package lease

import (
	"errors"
	"fmt"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

var errBadGrant = errors.New("provision returned a lease that cannot be used")

// Grant is what provision returns: a machine, and one way to reach it. It never changes once it is stored.
type Grant struct {
	LeaseID    string    `json:"leaseId,omitzero"`
	SharedHost bool      `json:"sharedHost,omitzero"`
	SSH        *Endpoint `json:"ssh,omitzero"`
	Node       *Node     `json:"node,omitzero"`
}

// Node is a machine that connects to the gateway by itself.
type Node struct {
	DeviceID string `json:"deviceId"`
}

// allocationOf reads no more than is needed to destroy a machine.
func allocationOf(result jsonrpc.Raw) Grant {
	return Grant{LeaseID: jsonrpc.Text(jsonrpc.Get(result, "leaseId")), SharedHost: jsonrpc.Get(result, "sharedHost").Kind() == 't'}
}

// parseGrant returns only the allocation with an error, which repeats no value, since one may be a key.
func parseGrant(result jsonrpc.Raw) (g Grant, err error) {
	switch {
	case jsonrpc.Get(result, "ssh", "keyRef").Kind() == '"':
		err = errKeyRef
	case jscompat.Parse(result, &g) != nil:
		err = errors.New("a field has the wrong type")
	case g.LeaseID == "":
		err = errors.New("it has no leaseId")
	case (g.SSH == nil) == (g.Node == nil):
		err = errors.New("it needs either ssh or node")
	case g.SSH != nil:
		err = g.SSH.check()
	case g.Node.DeviceID == "":
		err = errors.New("its node has no deviceId")
	}
	if err != nil {
		return allocationOf(result), fmt.Errorf("%w: %w", errBadGrant, err)
	}
	return g, nil
}
