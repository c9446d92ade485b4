package cron

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	layered "ockit/lib/memory/settings"
)

const (
	heartbeatPrompt = "This is a periodic check, and nobody is waiting for an answer. Act on any notices that came with it. " +
		"Do not take up old tasks from earlier messages. If nothing needs attention, reply NO_REPLY."
	// maxHeartbeatSeconds is the default limit of a heartbeat whose interval is longer.
	maxHeartbeatSeconds = 600
)

// agentKeys is what we read of one agent, or of agents.defaults.
type agentKeys struct {
	Model   jsonrpc.Raw `json:"model"`
	Runtime struct {
		Type string `json:"type"`
	} `json:"runtime"`
	UserTimezone   string     `json:"userTimezone"`
	TimeoutSeconds *int       `json:"timeoutSeconds"`
	Heartbeat      *heartbeat `json:"heartbeat"`
}

type heartbeat struct {
	AgentID        string `json:"agentId"`
	Every          string `json:"every"`
	Prompt         string `json:"prompt"`
	Model          string `json:"model"`
	Session        string `json:"session"`
	Isolated       *bool  `json:"isolatedSession"`
	TimeoutSeconds *int   `json:"timeoutSeconds"`
	Target         string `json:"target"`
	To             string `json:"to"`
	AccountID      string `json:"accountId"`
	ActiveHours    *hours `json:"activeHours"`
}

// keysOf returns an agent's keys over the defaults, and whether it has a heartbeat block of its own.
func keysOf(cfg *config.Config, agentID string) (keys agentKeys, own bool, err error) {
	layers, err := layered.LayersOf[agentKeys](cfg, agentID)
	keys, base := layers.Agent, layers.Defaults
	if keys.Model == nil {
		keys.Model = base.Model
	}
	keys.Runtime, keys.UserTimezone = cmp.Or(keys.Runtime, base.Runtime), base.UserTimezone
	keys.TimeoutSeconds = cmp.Or(keys.TimeoutSeconds, base.TimeoutSeconds)
	if h, b := keys.Heartbeat, base.Heartbeat; h != nil && b != nil {
		keys.Heartbeat = &heartbeat{
			Every: cmp.Or(h.Every, b.Every), Prompt: cmp.Or(h.Prompt, b.Prompt), Model: cmp.Or(h.Model, b.Model),
			Session: cmp.Or(h.Session, b.Session), Isolated: cmp.Or(h.Isolated, b.Isolated), TimeoutSeconds: cmp.Or(h.TimeoutSeconds, b.TimeoutSeconds),
			Target: cmp.Or(h.Target, b.Target), To: cmp.Or(h.To, b.To), AccountID: cmp.Or(h.AccountID, b.AccountID),
			ActiveHours: cmp.Or(h.ActiveHours, b.ActiveHours),
		}
	}
	keys.Heartbeat = cmp.Or(keys.Heartbeat, base.Heartbeat)
	return keys, layers.Agent.Heartbeat != nil, err
}

func (k *agentKeys) hasModel() bool {
	return k.Runtime.Type == "acp" || cmp.Or(jsonrpc.Text(k.Model), jsonrpc.Text(jsonrpc.Get(k.Model, "primary"))) != ""
}

// heartbeatsOf returns the jobs of the agents that have a heartbeat block and a model. As in OpenClaw, the block
// in agents.defaults covers no other agent once one has its own.
func heartbeatsOf(cfg *config.Config) (specs []Spec, err error) {
	ids := append(slices.Collect(maps.Keys(cfg.Agents.Entries)), "")
	for _, a := range cfg.Agents.List {
		ids = append(ids, a.ID)
	}
	own, inherited := map[string]agentKeys{}, map[string]agentKeys{}
	for _, id := range ids {
		id = cfg.Agent(id).ID
		switch keys, hasOwn, err := keysOf(cfg, id); {
		case err != nil:
			return nil, err
		case hasOwn:
			own[id] = keys
		case keys.Heartbeat != nil && strings.EqualFold(cmp.Or(keys.Heartbeat.AgentID, id), id):
			inherited[id] = keys
		}
	}
	if len(own) == 0 {
		own = inherited
	}
	for _, id := range slices.Sorted(maps.Keys(own)) {
		keys := own[id]
		spec, err := keys.heartbeatSpec(id)
		if err != nil {
			return nil, fmt.Errorf("%s: the heartbeat of agent %s: %w", cfg.Path, id, err)
		}
		if spec.Schedule.EveryMs > 0 && (keys.hasModel() || keys.Heartbeat.Model != "") {
			specs = append(specs, spec)
		}
	}
	return specs, nil
}

func (k *agentKeys) heartbeatSpec(agentID string) (Spec, error) {
	h := k.Heartbeat
	text := cmp.Or(strings.TrimSpace(h.Every), "30m")
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "m"
	}
	every, err := ParseDuration(text)
	if err != nil || every == 0 {
		return Spec{}, err
	}
	spec := Spec{
		Name: "Heartbeat (" + agentID + ")", DeclarationKey: "heartbeat:" + agentID, AgentID: agentID, SessionKey: h.Session,
		SessionTarget: Main, Schedule: Schedule{Kind: Every, EveryMs: every.Milliseconds()},
		Payload: Payload{
			Kind: Heartbeat, Message: cmp.Or(h.Prompt, heartbeatPrompt), Model: h.Model,
			TimeoutSeconds: cmp.Or(h.TimeoutSeconds, k.TimeoutSeconds, new(min(max(int(every.Seconds()), 60), maxHeartbeatSeconds))),
		},
	}
	if h.Isolated != nil && *h.Isolated {
		spec.SessionTarget = Isolated
	}
	if !slices.Contains([]string{"", "none", "owner"}, h.Target) {
		spec.Delivery = Delivery{Mode: "announce", Channel: h.Target, To: h.To, AccountID: h.AccountID}
	}
	_, err = k.awake(time.Now())
	return spec, cmp.Or(err, spec.complete())
}

type hours struct {
	Start    string `json:"start"`
	End      string `json:"end"`
	Timezone string `json:"timezone"`
}

// awake reports whether a moment is within the heartbeat's active hours, which may span midnight.
func (k *agentKeys) awake(t time.Time) (bool, error) {
	if k.Heartbeat == nil || k.Heartbeat.ActiveHours == nil {
		return true, nil
	}
	active := k.Heartbeat.ActiveHours
	name := active.Timezone
	switch name {
	case "", "user":
		name = k.UserTimezone
	case "local":
		name = ""
	}
	zone, zoneErr := Zone(name)
	start, startErr := minuteOfDay(cmp.Or(active.Start, "00:00"))
	end, endErr := minuteOfDay(cmp.Or(active.End, "24:00"))
	if err := cmp.Or(zoneErr, startErr, endErr); err != nil {
		return false, fmt.Errorf("activeHours: %w", err)
	}
	t = t.In(zone)
	now := t.Hour()*60 + t.Minute()
	if start > end {
		return now >= start || now < end, nil
	}
	return now >= start && now < end, nil
}

func minuteOfDay(text string) (int, error) {
	if text == "24:00" {
		return 24 * 60, nil
	}
	t, err := time.Parse("15:04", text)
	if err != nil {
		return 0, fmt.Errorf("%.20q is not a time of day such as 08:30", text)
	}
	return t.Hour()*60 + t.Minute(), nil
}
