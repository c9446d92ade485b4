// Package nodes is a gateway's record of devices: which are paired, which are connected, and the invokes
// under way on those that are nodes.
package nodes

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"log"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/wire"
	"ockit/lib/workspace/remote"
)

// Registry is safe for concurrent use. A change is on disk before it takes effect.
type Registry struct {
	home    *auth.Home
	changed func()
	notify  func(event string, payload any)
	// online is replaced on each change, so that an invoke never waits for the disk.
	online atomic.Pointer[map[string]usable]

	mu             sync.Mutex
	policy         Policy
	defaults       Defaults
	devices        map[string]device
	deviceRequests []DeviceRequest
	nodeRequests   map[string]NodeRequest // by node id
	sessions       map[*Session]bool
}

// usable is a connected node as its callers see it.
type usable struct {
	remote.Node
	session *Session
}

// Session is the connection of a paired device.
type Session struct {
	peer     *wire.Peer
	login    Login
	since    int64
	tools    []byte   // guarded by the registry
	admitted []string // the declared commands that the policy allows; likewise
	invokes  sync.Map // by id
}

// Login is a connect whose signature and secret have been checked.
type Login struct {
	wire.ConnectParams
	RemoteIP string
	// DeviceToken is set if that was its secret.
	DeviceToken string
	// Trusted logins need no operator's approval of the device.
	Trusted bool
}

// The events of pairing, for operators. The node itself also hears wire.EventPairResolved.
const (
	EventDeviceRequested = "device.pair.requested"
	EventDeviceResolved  = "device.pair.resolved"
	EventNodeRequested   = "node.pair.requested"
)

// Open reads the pairings in home. changed is called whenever the usable nodes may differ, and notify with
// each event of pairing. Neither may block, or call the Registry.
func Open(home *auth.Home, changed func(), notify func(event string, payload any)) (*Registry, error) {
	r := &Registry{home: home, changed: changed, notify: notify, nodeRequests: map[string]NodeRequest{}, sessions: map[*Session]bool{}}
	r.online.Store(&map[string]usable{})
	return r, r.load()
}

// SetPolicy applies a policy, to the nodes that are connected too.
func (r *Registry) SetPolicy(policy Policy) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.policy = policy
	r.reviewAll()
}

// SetDefaults is SetPolicy for what the gateway's plugins allow.
func (r *Registry) SetDefaults(defaults Defaults) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.defaults = defaults
	r.reviewAll()
}

func (r *Registry) reviewAll() {
	for s := range r.sessions {
		r.review(s)
	}
	r.publish()
}

// Admit registers the connection of a paired device, or refuses it with PAIRING_REQUIRED. greet gets the
// device's token, and runs before any event can go to the peer. The caller must Leave.
func (r *Registry) Admit(peer *wire.Peer, login Login, greet func(deviceToken string)) (*Session, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	token, err := r.authorize(login)
	if err != nil {
		return nil, err
	}
	greet(token)
	s := &Session{peer: peer, login: login, since: now()}
	if login.Role == auth.RoleNode {
		r.disconnect(login.Device.ID, auth.RoleNode, "replaced by a newer connection")
		log.Printf("node %s connected", s)
	}
	r.sessions[s] = true
	r.review(s)
	r.publish()
	return s, nil
}

// Leave forgets a connection that has ended.
func (r *Registry) Leave(s *Session, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions[s] && s.login.Role == auth.RoleNode {
		log.Printf("node %s disconnected: %s", s, cli.Printable(cause.Error()))
	}
	delete(r.sessions, s)
	r.publish()
}

// SetTools replaces the agent tools that a node publishes: a JSON array of descriptors.
func (r *Registry) SetTools(s *Session, tools []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.tools = tools
	r.publish()
}

// Connected returns the nodes that are connected and approved, by id.
func (r *Registry) Connected() (nodes []remote.Node) {
	for _, n := range *r.online.Load() {
		nodes = append(nodes, n.Node)
	}
	slices.SortFunc(nodes, func(a, b remote.Node) int { return cmp.Compare(a.ID, b.ID) })
	return nodes
}

// Node returns one of the Connected.
func (r *Registry) Node(id string) (remote.Node, bool) {
	n, ok := (*r.online.Load())[id]
	return n.Node, ok
}

// Info describes a paired node to an operator.
type Info struct {
	NodeID        string   `json:"nodeId"`
	DisplayName   string   `json:"displayName,omitzero"`
	Platform      string   `json:"platform,omitzero"`
	Version       string   `json:"version,omitzero"`
	RemoteIP      string   `json:"remoteIp,omitzero"`
	Caps          []string `json:"caps"`
	Commands      []string `json:"commands"`
	Paired        bool     `json:"paired"`
	Connected     bool     `json:"connected"`
	ApprovalState string   `json:"approvalState"`
	PendingID     string   `json:"pendingRequestId,omitzero"`
	ApprovedAtMs  int64    `json:"approvedAtMs,omitzero"`
	ConnectedAtMs int64    `json:"connectedAtMs,omitzero"`
}

// List returns every device that is paired as a node, by id.
func (r *Registry) List() (list []Info) {
	r.mu.Lock()
	defer r.mu.Unlock()
	connected := map[string]*Session{}
	for s := range r.sessions {
		if s.login.Role == auth.RoleNode {
			connected[s.login.Device.ID] = s
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.devices)) {
		if _, ok := r.devices[id].Roles[auth.RoleNode]; ok {
			list = append(list, r.describe(id, connected[id]))
		}
	}
	return list
}

func (r *Registry) describe(id string, s *Session) Info {
	d := r.devices[id]
	info := Info{NodeID: id, DisplayName: d.DisplayName, Platform: d.Platform, Paired: true, ApprovalState: "unapproved"}
	if d.Node != nil {
		info.ApprovalState, info.ApprovedAtMs, info.Commands = "approved", d.Node.ApprovedAtMs, r.policyFor(d.Platform).filter(d.Node.Commands)
	}
	if info.PendingID = r.nodeRequests[id].RequestID; info.PendingID != "" {
		if info.ApprovalState = "pending-approval"; d.Node != nil {
			info.ApprovalState = "pending-reapproval"
		}
	}
	if s != nil {
		info.Connected, info.ConnectedAtMs, info.RemoteIP = true, s.since, s.login.RemoteIP
		info.Version, info.Caps, info.Commands = s.login.Client.Version, s.login.Caps, (*r.online.Load())[id].Commands
	}
	return info
}

// review applies the policy to what a node declares, and asks for approval of whatever lacks it.
func (r *Registry) review(s *Session) {
	if s.login.Role != auth.RoleNode {
		return
	}
	id, client := s.login.Device.ID, s.login.Client
	s.admitted = r.policyFor(client.Platform).filter(s.login.Commands)
	if approved := r.devices[id].Node; approved != nil && len(approved.among(s.admitted)) == len(s.admitted) {
		delete(r.nodeRequests, id)
		return
	}
	if waiting, ok := r.nodeRequests[id]; ok && slices.Equal(waiting.Commands, s.admitted) {
		return
	}
	// Other commands get another id, so that an operator approves only what was shown.
	request := NodeRequest{
		RequestID: newID(), NodeID: id, DisplayName: client.DisplayName, Platform: client.Platform, RemoteIP: s.login.RemoteIP,
		Caps: s.login.Caps, Commands: s.admitted, RequiredApproveScopes: approverScopes(s.admitted), TS: now(),
	}
	r.nodeRequests[id] = request
	r.notify(EventNodeRequested, request)
	log.Printf("node %s offers %d commands, of which the configuration allows %q; to approve: oc-gateway pair approve %s",
		s, len(s.login.Commands), s.admitted, request.RequestID)
}

func (r *Registry) publish() {
	online := map[string]usable{}
	for s := range r.sessions {
		id := s.login.Device.ID
		if d := r.devices[id]; s.login.Role == auth.RoleNode && d.Node != nil {
			// The name is the approved one: path rules may be chosen by it.
			online[id] = usable{remote.Node{ID: id, Name: d.DisplayName, Commands: d.Node.among(s.admitted), Tools: s.tools}, s}
		}
	}
	for id, was := range *r.online.Swap(&online) {
		if is := online[id]; is.session != was.session || !slices.Equal(is.Commands, was.Commands) {
			was.session.restrict(is)
		}
	}
	r.changed()
}

// disconnect ends a device's connections in one role.
func (r *Registry) disconnect(id, role, reason string) {
	for s := range r.sessions {
		if s.login.Device.ID == id && s.login.Role == role {
			s.peer.Close(wire.ClosePolicy, reason)
			delete(r.sessions, s)
		}
	}
}

// String names the device in a log.
func (s *Session) String() string { return label(s.login.Client.DisplayName, s.login.Device.ID) }

func label(name, id string) string { return fmt.Sprintf("%.40q (%.12s)", name, id) }

func now() int64 { return time.Now().UnixMilli() }

// newID returns an id in the form of a UUID.
func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
