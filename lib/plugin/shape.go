package plugin

import "slices"

// Capability is the ids that a plugin has of one kind.
type Capability struct {
	Kind string   `json:"kind"`
	IDs  []string `json:"ids"`
}

// capabilityKinds is in OpenClaw's order. The ids of a kind come from a contract, a method, or both.
var capabilityKinds = []struct{ kind, contract, method string }{
	{"cli-backend", "", "registerCliBackend"},
	{"text-inference", "", "registerProvider"},
	{"decision", "decisionProviders", ""},
	{"embedding", "embeddingProviders", "registerEmbeddingProvider"},
	{"speech", "speechProviders", "registerSpeechProvider"},
	{"realtime-transcription", "realtimeTranscriptionProviders", "registerRealtimeTranscriptionProvider"},
	{"realtime-voice", "realtimeVoiceProviders", "registerRealtimeVoiceProvider"},
	{"media-understanding", "mediaUnderstandingProviders", "registerMediaUnderstandingProvider"},
	{"transcript-source", "transcriptSourceProviders", "registerTranscriptSourceProvider"},
	{"document-extractors", "documentExtractors", ""},
	{"image-generation", "imageGenerationProviders", "registerImageGenerationProvider"},
	{"video-generation", "videoGenerationProviders", "registerVideoGenerationProvider"},
	{"music-generation", "musicGenerationProviders", "registerMusicGenerationProvider"},
	{"web-content-extractors", "webContentExtractors", ""},
	{"web-fetch", "webFetchProviders", "registerWebFetchProvider"},
	{"web-search", "webSearchProviders", "registerWebSearchProvider"},
	{"migration-provider", "migrationProviders", "registerMigrationProvider"},
	{"worker-provider", "workerProviders", ""},
	{"session-catalog", "", "registerSessionCatalog"},
	{"agent-harness", "", "registerAgentHarness"},
	{"context-engine", "", "registerContextEngine"},
	{"channel", "", "registerChannel"},
	{"gateway-discovery", "", "registerGatewayDiscoveryService"},
}

// Names returns the names that p has registered with a method.
func (p *Plugin) Names(method string) (names []string) {
	for _, r := range p.Registrations {
		if r.Method == method {
			names = append(names, r.Name)
		}
	}
	return names
}

// Capabilities lists what p declares or registers. The manifest's ids count even if it did not load.
func (p *Plugin) Capabilities() (list []Capability) {
	m := &p.Manifest
	for _, k := range capabilityKinds {
		declared := m.Contracts[k.contract]
		switch k.kind {
		case "text-inference":
			declared = m.Providers
		case "channel":
			declared = m.Channels
		case "context-engine":
			if !slices.Contains(m.Kinds, k.kind) {
				continue
			}
		}
		if ids := slices.Concat(declared, without(p.Names(k.method), declared)); len(ids) > 0 {
			list = append(list, Capability{k.kind, ids})
		}
	}
	return list
}

// Shape returns "hybrid-capability", "plain-capability", "hook-only" or "non-capability".
func (p *Plugin) Shape() string {
	uses := func(methods ...string) bool {
		return slices.ContainsFunc(p.Registrations, func(r Registration) bool { return slices.Contains(methods, r.Method) })
	}
	switch kinds := len(p.Capabilities()); {
	case kinds > 1:
		return "hybrid-capability"
	case kinds == 1:
		return "plain-capability"
	case uses("on", "registerHook") && !uses("registerTool", "registerCommand", "registerCli", "registerService", "registerHttpRoute", "registerGatewayMethod"):
		return "hook-only"
	}
	return "non-capability"
}
