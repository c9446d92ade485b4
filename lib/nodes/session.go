package nodes

import "ockit/lib/wire"

// Ack is the answer to a node's result or progress.
type Ack struct {
	OK      bool `json:"ok"`
	Ignored bool `json:"ignored,omitzero"` // the invoke has ended, or never was
}

func (s *Session) nodeID() string { return s.login.Device.ID }

// Progress takes a node.invoke.progress. It never blocks.
func (s *Session) Progress(p wire.InvokeProgress) (Ack, error) {
	return s.with(p.NodeID, p.InvokeID, func(i *invoke) {
		if err := i.deliver(p); err != nil {
			i.end(wire.Unavailable("the node broke the duplex protocol: %v", err))
		}
	})
}

// Result takes a node.invoke.result. It never blocks.
func (s *Session) Result(result wire.InvokeResult) (Ack, error) {
	return s.with(result.NodeID, result.ID, func(i *invoke) {
		i.mu.Lock()
		defer i.mu.Unlock()
		i.result = result
		i.end(errAnswered)
	})
}

func (s *Session) with(nodeID, invokeID string, use func(*invoke)) (Ack, error) {
	if nodeID != s.nodeID() {
		return Ack{}, wire.Invalid("nodeId mismatch")
	}
	found, _ := s.invokes.Load(invokeID)
	i, ok := found.(*invoke)
	if ok = ok && i.ctx.Err() == nil; ok {
		use(i)
	}
	return Ack{OK: true, Ignored: !ok}, nil
}

// restrict ends the invokes that the node, as it is now, may no longer run.
func (s *Session) restrict(node usable) {
	for _, i := range s.invokes.Range {
		i.(*invoke).check(node) //nolint:forcetypeassert // nothing else is stored
	}
}
