package host

import (
	"slices"
	"strings"
	"time"

	"ockit/lib/plugin"
)

// consumed lists the methods whose registrations something acts on. Any other is only recorded.
const consumed = `on registerControlUiDescriptor registerGatewayDiscoveryService
	registerAgentEventSubscription registerAgentToolResultMiddleware registerCli registerCliBackend
	registerCommand registerEmbeddingProvider registerGatewayMethod registerHttpRoute
	registerMcpServerConnectionResolver registerMemoryCapability registerMemoryCorpusSupplement
	registerMemoryPromptPreparation registerMemoryPromptSupplement registerNodeCliFeature
	registerNodeHostCommand registerNodeInvokePolicy registerRuntimeLifecycle registerService
	registerSessionAction registerSessionDiscussionProvider registerSessionExtension
	registerSessionSchedulerJob registerTool registerToolMetadata registerTrustedToolPolicy
	registerChannel registerInteractiveHandler registerWorkerProvider`

// Consumes reports whether anything acts on what a method registers.
func Consumes(method string) bool { return slices.Contains(strings.Fields(consumed), method) }

// The states of a plugin.
const (
	Idle       = "idle" // it starts on its next use
	Running    = "running"
	Restarting = "restarting" // it has crashed, and may not start again yet
	Disabled   = "disabled"
	Failed     = "error"
)

// Status is what an operator is told of a plugin.
type Status struct {
	ID      string `json:"id"`
	Name    string `json:"name,omitzero"`
	Version string `json:"version,omitzero"`
	Root    string `json:"root,omitzero"`
	State   string `json:"state"`
	// Error says why it is disabled or has failed, or how its process last ended.
	Error         string              `json:"error,omitzero"`
	Pid           int                 `json:"pid,omitzero"`
	Restarts      int                 `json:"restarts,omitzero"`
	Registrations []Listed            `json:"registrations"`
	Capabilities  []plugin.Capability `json:"capabilities,omitzero"`
	Problems      []string            `json:"problems,omitzero"`
}

// Listed is a registration.
type Listed struct {
	Method   string `json:"method"`
	Text     string `json:"text"` // as oc-inspect prints it
	Consumed bool   `json:"consumed"`
}

// Status describes each plugin that was found, and each that the configuration names in vain.
func (h *Host) Status() (list []Status) {
	now := h.now.Load()
	for _, m := range now.members {
		j := m.judged
		s := Status{ID: j.ID, Name: j.Manifest.Name, Version: j.Manifest.Version, Root: j.Root, State: string(j.Status), Error: j.Error}
		s.Problems = slices.DeleteFunc(m.problems(), func(problem string) bool { return problem == j.Error })
		if j.Status == plugin.Loaded {
			m.running.describe(&s)
			s.Capabilities = j.Capabilities()
		}
		for _, r := range j.Registrations {
			s.Registrations = append(s.Registrations, Listed{r.Method, r.String(), Consumes(r.Method)})
		}
		list = append(list, s)
	}
	for _, id := range now.absent() {
		list = append(list, Status{ID: id, State: Disabled, Error: "it is not in plugins.load.paths"})
	}
	return list
}

// builtIn are the plugins of OpenClaw whose work the gateway does itself.
var builtIn = []string{"code-mode-quickjs", "file-transfer", "memory-core"}

// absent returns the ids that have settings and no plugin.
func (s *set) absent() (ids []string) {
	for id, entry := range s.settings.Plugins.Entries {
		found := slices.ContainsFunc(s.members, func(m member) bool { return strings.EqualFold(m.found.ID, id) })
		if !found && !slices.Contains(builtIn, id) && (entry.Enabled == nil || *entry.Enabled) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (p *Plugin) describe(s *Status) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.State, s.Restarts, s.Problems = Idle, p.restarts, append(s.Problems, p.failedStarts...)
	if pr := p.latest; pr != nil && pr.child != nil && pr.conn.Life().Err() == nil {
		s.State, s.Pid = Running, pr.child.Pid
	} else if time.Now().Before(p.notBefore) {
		s.State = Restarting
	}
	if p.lastCrash != nil {
		s.Error = p.lastCrash.Error()
	}
}
