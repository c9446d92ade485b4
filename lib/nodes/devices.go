package nodes

import (
	"crypto/rand"
	"log"
	"maps"
	"slices"
	"time"

	"ockit/lib/auth"
	"ockit/lib/wire"
)

const (
	devicesFile = "devices.json"
	// requestLife is how long a device's request waits after the device last asked.
	requestLife = 5 * time.Minute
	// maxRequests bounds the devices that wait. The one that has been quiet longest makes way.
	maxRequests = 256
)

// storedDevices is the content of devicesFile.
type storedDevices struct {
	Version int               `json:"version"`
	Devices map[string]device `json:"devices"` // by id, which is the digest of the device's key
}

type device struct {
	DisplayName string           `json:"displayName,omitzero"`
	Platform    string           `json:"platform,omitzero"`
	Roles       map[string]grant `json:"roles"`
	Node        *approval        `json:"node,omitzero"`
}

// grant is the first approval: the device may connect in a role.
type grant struct {
	Token        string      `json:"token"`
	Scopes       auth.Scopes `json:"scopes,omitempty"`
	ApprovedAtMs int64       `json:"approvedAtMs"`
}

// DeviceRequest is a device that waits for an operator's approval.
type DeviceRequest struct {
	RequestID   string   `json:"requestId"`
	DeviceID    string   `json:"deviceId"`
	DisplayName string   `json:"displayName,omitzero"`
	Platform    string   `json:"platform,omitzero"`
	RemoteIP    string   `json:"remoteIp"`
	Role        string   `json:"role"`
	Scopes      []string `json:"scopes"`
	TS          int64    `json:"ts"`
}

type deviceResolved struct {
	RequestID string `json:"requestId"`
	DeviceID  string `json:"deviceId"`
	Decision  string `json:"decision"`
	TS        int64  `json:"ts"`
}

// Paired describes a paired device, without its tokens.
type Paired struct {
	DeviceID     string   `json:"deviceId"`
	DisplayName  string   `json:"displayName,omitzero"`
	Platform     string   `json:"platform,omitzero"`
	Roles        []string `json:"roles"`
	Scopes       []string `json:"scopes"`
	ApprovedAtMs int64    `json:"approvedAtMs"`
}

// DeviceList is the answer to device.pair.list.
type DeviceList struct {
	Pending []DeviceRequest `json:"pending"`
	Paired  []Paired        `json:"paired"`
}

func (r *Registry) load() error {
	var stored storedDevices
	err := r.home.Load(devicesFile, &stored)
	r.devices = stored.Devices
	return err
}

// update changes a device, on disk first. One that is left with no role is forgotten.
func (r *Registry) update(id string, change func(*device)) error {
	d, devices := r.devices[id], map[string]device{}
	maps.Copy(devices, r.devices)
	d.Roles = map[string]grant{}
	maps.Copy(d.Roles, devices[id].Roles)
	change(&d)
	if devices[id] = d; len(d.Roles) == 0 {
		delete(devices, id)
	}
	if err := r.home.Save(devicesFile, storedDevices{1, devices}); err != nil {
		log.Printf("store the pairings: %v", err)
		return wire.Unavailable("the pairings could not be stored")
	}
	r.devices = devices
	return nil
}

// Issued reports whether token is that of a device in a role.
func (r *Registry) Issued(id, role, token string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return auth.Matches(token, r.devices[id].Roles[role].Token)
}

// authorize returns the token of a login that is approved, and files a request for one that is not.
func (r *Registry) authorize(login Login) (token string, err error) {
	id := login.Device.ID
	held, paired := r.devices[id].Roles[login.Role]
	switch {
	case login.DeviceToken != "" && !auth.Matches(login.DeviceToken, held.Token):
		return "", wire.Invalid("unauthorized: the device token was revoked").Because("AUTH_DEVICE_TOKEN_MISMATCH")
	case paired && held.Scopes.Require(login.Scopes...) == nil:
		return held.Token, nil
	}
	request := DeviceRequest{
		DeviceID: id, DisplayName: login.Client.DisplayName, Platform: login.Client.Platform, RemoteIP: login.RemoteIP,
		Role: login.Role, Scopes: login.Scopes, TS: now(),
	}
	if login.Trusted {
		err := r.grant(request)
		return r.devices[id].Roles[login.Role].Token, err
	}
	details := wire.ErrorDetails{Code: "PAIRING_REQUIRED", RequestID: r.file(request), DeviceID: id, Reason: "not-paired"}
	if paired {
		details.Reason = "scope-upgrade"
	}
	return "", &wire.Error{Code: wire.CodeNotPaired, Message: "pairing required: an operator must approve this device", Details: details}
}

// file queues a request and returns its id. A repeat keeps the id; other scopes get another.
func (r *Registry) file(request DeviceRequest) string {
	if earlier, ok := r.take(request.sameDevice); ok && slices.Equal(earlier.Scopes, request.Scopes) {
		earlier.TS = request.TS
		request = earlier
	} else {
		request.RequestID = newID()
		r.notify(EventDeviceRequested, request)
		log.Printf("device %s at %s asks to be a %s; to approve: oc-gateway pair approve %s",
			label(request.DisplayName, request.DeviceID), request.RemoteIP, request.Role, request.RequestID)
	}
	r.deviceRequests = append(r.deviceRequests[max(0, len(r.deviceRequests)+1-maxRequests):], request)
	return request.RequestID
}

func (a DeviceRequest) sameDevice(b DeviceRequest) bool {
	return a.DeviceID == b.DeviceID && a.Role == b.Role
}

// waiting returns the requests that have not expired.
func (r *Registry) waiting() []DeviceRequest {
	oldest := now() - requestLife.Milliseconds()
	r.deviceRequests = slices.DeleteFunc(r.deviceRequests, func(q DeviceRequest) bool { return q.TS < oldest })
	return r.deviceRequests
}

// take removes the request that matches, if there is one.
func (r *Registry) take(matches func(DeviceRequest) bool) (request DeviceRequest, ok bool) {
	i := slices.IndexFunc(r.waiting(), matches)
	if i >= 0 {
		request = r.deviceRequests[i]
		r.deviceRequests = slices.Delete(r.deviceRequests, i, i+1)
	}
	return request, i >= 0
}

func (r *Registry) grant(request DeviceRequest) error {
	err := r.update(request.DeviceID, func(d *device) {
		g := d.Roles[request.Role]
		if g.Token == "" {
			g.Token = rand.Text()
		}
		g.Scopes, g.ApprovedAtMs = union(g.Scopes, request.Scopes), now()
		if d.Roles[request.Role] = g; d.Node == nil { // an approved node keeps the name that its approver saw
			d.DisplayName, d.Platform = request.DisplayName, request.Platform
		}
	})
	if err == nil {
		r.settle(request.sameDevice, "approved")
	}
	return err
}

// settle takes the request that matches, and tells the operators what became of it.
func (r *Registry) settle(matches func(DeviceRequest) bool, decision string) (request DeviceRequest, ok bool) {
	if request, ok = r.take(matches); ok {
		r.notify(EventDeviceResolved, deviceResolved{request.RequestID, request.DeviceID, decision, now()})
	}
	return request, ok
}

// Devices lists the devices that wait and those that are paired.
func (r *Registry) Devices() DeviceList {
	r.mu.Lock()
	defer r.mu.Unlock()
	list := DeviceList{Pending: slices.Clone(r.waiting())}
	for _, id := range slices.Sorted(maps.Keys(r.devices)) {
		list.Paired = append(list.Paired, r.paired(id))
	}
	return list
}

func (r *Registry) paired(id string) Paired {
	d := r.devices[id]
	return Paired{
		DeviceID: id, DisplayName: d.DisplayName, Platform: d.Platform, Roles: slices.Sorted(maps.Keys(d.Roles)),
		Scopes:       d.Roles[auth.RoleOperator].Scopes,
		ApprovedAtMs: max(d.Roles[auth.RoleOperator].ApprovedAtMs, d.Roles[auth.RoleNode].ApprovedAtMs),
	}
}

// ApproveDevice grants a request. The approver must hold every scope that it asks for.
func (r *Registry) ApproveDevice(requestID string, approver auth.Scopes) (Paired, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.waiting(), func(q DeviceRequest) bool { return q.RequestID == requestID })
	if i < 0 {
		return Paired{}, errUnknownRequest
	}
	request := r.deviceRequests[i]
	err := approver.Require(request.Scopes...)
	if err == nil {
		err = r.grant(request)
	}
	return r.paired(request.DeviceID), err
}

// RejectDevice drops a request. The device may ask again.
func (r *Registry) RejectDevice(requestID string) (DeviceRequest, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	request, ok := r.settle(func(q DeviceRequest) bool { return q.RequestID == requestID }, "rejected")
	if !ok {
		return request, errUnknownRequest
	}
	return request, nil
}

// Revoke takes roles from a device, with their tokens and approvals, and ends its connections in them.
func (r *Registry) Revoke(id string, roles ...string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(roles, func(role string) bool { return r.devices[id].Roles[role].Token != "" }) {
		return wire.Invalid("unknown device or role")
	}
	asNode := slices.Contains(roles, auth.RoleNode)
	err := r.update(id, func(d *device) {
		maps.DeleteFunc(d.Roles, func(role string, _ grant) bool { return slices.Contains(roles, role) })
		if asNode {
			d.Node = nil
		}
	})
	if err != nil {
		return err
	}
	if asNode {
		delete(r.nodeRequests, id)
	}
	for _, role := range roles {
		r.disconnect(id, role, "device removed")
	}
	r.publish()
	return nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
