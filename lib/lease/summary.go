package lease

import (
	"slices"
	"strings"
	"time"
)

// Summary is a lease as OpenClaw's environments methods show it. It has nothing of the profile's settings.
type Summary struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status"`
	Worker Worker `json:"worker"`
}

// Worker is the part of a Summary that only a lease has. NodeID is our own addition.
type Worker struct {
	ProfileID  string `json:"profileId"`
	ProviderID string `json:"providerId"`
	LeaseID    string `json:"leaseId,omitzero"`
	NodeID     string `json:"nodeId,omitzero"`
	State      State  `json:"state"`
	AgeMs      int64  `json:"ageMs"`
	Error      string `json:"error,omitzero"`
	// OpenClaw's clients require these. We place no session on a machine, and open no tunnel to it.
	Sessions []string `json:"attachedSessionIds"`
	Tunnel   string   `json:"tunnelStatus"`
}

// Summary describes the lease.
func (l Lease) Summary() Summary {
	problems := slices.DeleteFunc([]string{l.Failure, l.Trouble}, func(text string) bool { return text == "" })
	s := Summary{ID: l.ID, Type: "worker", Status: "unavailable", Worker: Worker{
		ProfileID: l.ProfileID, ProviderID: l.ProviderID, LeaseID: l.LeaseID, State: l.State,
		AgeMs: max(0, time.Now().UnixMilli()-l.CreatedAtMs), Error: strings.Join(problems, "; "), Tunnel: "stopped",
	}}
	if l.Node != nil {
		s.Worker.NodeID = l.Node.DeviceID
	}
	switch {
	case l.State == Provisioning:
		s.Status = "starting"
	case l.State == Ready && !l.Dormant:
		s.Status = "available"
	case l.State == Destroying:
		s.Status = "stopping"
	case l.State == Failed, l.State == Orphaned:
		s.Status = "error"
	}
	return s
}
