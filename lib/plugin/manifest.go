package plugin

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/json5"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/finding"
	"ockit/lib/safefs"
)

const (
	// ManifestName is the file that makes a folder a plugin.
	ManifestName = "openclaw.plugin.json"
	// MaxManifestBytes is OpenClaw's limit.
	MaxManifestBytes = 256 << 10
)

// Manifest is openclaw.plugin.json. The entry may override Name, Description, Version and Kinds.
type Manifest struct {
	document
	Name, Description, Version string
	Kinds                      []string // "memory", "context-engine"
	ConfigSchema               *jscompat.Object
	Channels, Providers        []string
	Contracts                  map[string][]string
	Requires                   []string
	EnabledByDefault           bool
	// Command is ockit.command: the program of a plugin that is not JavaScript, and its arguments.
	Command []string
}

var contractKeys = []string{
	"tools", "trustedToolPolicies", "agentToolResultMiddleware", "gatewayMethodDispatch", "embeddedExtensionFactories",
	"codeModeExecutors", "documentExtractors", "webContentExtractors", "externalAuthProviders", "decisionProviders",
	"embeddingProviders", "speechProviders", "realtimeTranscriptionProviders", "realtimeVoiceProviders",
	"mediaUnderstandingProviders", "transcriptSourceProviders", "imageGenerationProviders", "videoGenerationProviders",
	"musicGenerationProviders", "webFetchProviders", "webSearchProviders", "workerProviders", "usageProviders", "migrationProviders",
}

func (p *Plugin) readManifest() {
	m := &p.Manifest
	if f := m.read(p.Files, filepath.Join(p.Root, ManifestName)); f != nil {
		p.Fail(f)
		return
	}
	o := m.root
	m.Name, m.Description, m.Version = text(o, "name"), text(o, "description"), text(o, "version")
	m.ConfigSchema, m.EnabledByDefault = object(o, "configSchema"), jscompat.Member[bool](o, "enabledByDefault")
	m.Channels, m.Providers, m.Requires = texts(o, "channels"), texts(o, "providers"), texts(o, "requiresPlugins")
	m.Kinds = append(texts(o, "kind"), strings.Fields(text(o, "kind"))...)
	m.Command = texts(object(o, "ockit"), "command")
	m.Contracts = map[string][]string{}
	for _, key := range contractKeys {
		m.Contracts[key] = texts(object(o, "contracts"), key)
	}
	switch id := text(o, "id"); id {
	case "":
		p.Fail(finding.BadManifest.At(m.Site("id"), "plugin manifest requires id").Fixed(`add a string "id"`))
	case "node-mcp":
		p.Fail(finding.BadManifest.At(m.Site("id"), "plugin manifest id %q is reserved by OpenClaw core", id).Fixed("choose another id"))
	default:
		p.ID = id
	}
	if m.ConfigSchema == nil {
		p.Fail(finding.BadManifest.At(m.Site("configSchema"), "plugin manifest requires configSchema").
			Fixed(`add "configSchema": {"type": "object", "additionalProperties": false}`))
	}
}

func (m *Manifest) read(files Files, path string) *finding.Finding {
	m.path = path
	site := m.Site()
	data, err := files.ReadFile(path, MaxManifestBytes)
	switch {
	case safefs.Missing(err):
		return finding.BadManifest.At(site, "plugin manifest not found: %s", path)
	case errors.Is(err, safefs.ErrTooLarge):
		return finding.BadManifest.At(site, "plugin manifest is over the limit of %d KiB", MaxManifestBytes>>10).Fixed("shorten it")
	case err != nil:
		return finding.BadManifest.At(site, "unsafe plugin manifest path: %v", err).Fixed("make it a regular file inside the package")
	}
	m.text = string(data)
	err = json5.Unmarshal(data, &m.root)
	if syntax, ok := errors.AsType[*json5.SyntaxError](err); ok {
		site.Line = syntax.Line
		return finding.BadManifest.At(site, "failed to parse plugin manifest: %s", syntax.Reason).Fixed("correct the JSON5")
	}
	if err != nil || m.root == nil {
		return finding.BadManifest.At(site, "plugin manifest must be an object")
	}
	return nil
}

// checkManifest reports what OpenClaw passes over, or finds out only later.
func (p *Plugin) checkManifest() {
	m := &p.Manifest
	contracts := object(m.root, "contracts")
	for _, key := range contracts.Keys() {
		site := m.Site("contracts", key)
		switch {
		case key == "memoryEmbeddingProviders":
			p.Add(finding.BadContract.At(site, "contracts.%s was removed", key).Fixed("use contracts.embeddingProviders"))
		case !slices.Contains(contractKeys, key):
			p.Add(finding.BadContract.At(site, "contracts.%s is not a contract", key))
		case jscompat.Member[[]any](contracts, key) == nil:
			p.Add(finding.BadContract.At(site, "contracts.%s is not a list, so it counts as absent", key))
		}
	}
	if len(m.Contracts["codeModeExecutors"]) > 0 && !p.hasArtifact("code-mode-executor-api") {
		p.Add(finding.MissingExecutor.At(m.Site("contracts", "codeModeExecutors"), "contracts.codeModeExecutors is declared, but there is no code-mode-executor-api file"))
	}
	if p.Origin != Bundled {
		p.checkChannelConfigs()
	}
}

func (p *Plugin) hasArtifact(name string) bool {
	names := []string{"dist/" + name + ".js"}
	for _, ext := range []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"} {
		names = append(names, name+ext, filepath.Join(filepath.Dir(p.Entry), name+ext))
	}
	path, _ := p.find(names...) // one outside the package is as good as none
	return path != ""
}

func (p *Plugin) checkChannelConfigs() {
	m := &p.Manifest
	configs := object(m.root, "channelConfigs")
	if _, given := m.root.Lookup("channelConfigs"); given && configs == nil {
		p.Add(finding.BadChannelConfig.At(m.Site("channelConfigs"), "channelConfigs is not an object, so it is ignored"))
	}
	usable := func(id string) bool { return object(object(configs, id), "schema") != nil }
	for _, id := range configs.Keys() {
		if site := m.Site("channelConfigs", id); !usable(id) {
			p.Add(finding.BadChannelConfig.At(site, `channelConfigs.%s has no "schema" object, so it is ignored`, id))
		} else if !slices.Contains(m.Channels, id) {
			p.Add(finding.BadChannelConfig.At(site, "channelConfigs.%s is for a channel that channels does not list", id).Fixed("add %q to channels", id))
		}
	}
	if missing := slices.DeleteFunc(slices.Clone(m.Channels), usable); len(missing) > 0 {
		p.warn(finding.BadChannelConfig.At(m.Site("channels"), "channel plugin manifest declares %s without channelConfigs metadata", strings.Join(missing, ", ")))
	}
}

// ChannelSchemas returns the usable schemas of channelConfigs, by channel.
func (m *Manifest) ChannelSchemas() map[string]*jscompat.Object {
	schemas, configs := map[string]*jscompat.Object{}, object(m.root, "channelConfigs")
	for _, id := range configs.Keys() {
		if schema := object(object(configs, id), "schema"); schema != nil {
			schemas[id] = schema
		}
	}
	return schemas
}

// IsOptionalTool reports whether toolMetadata says that a tool must be asked for.
func (m *Manifest) IsOptionalTool(name string) bool {
	return jscompat.Member[bool](object(object(m.root, "toolMetadata"), name), "optional")
}

// MCPEntries returns the manifest's mcpServers as entries of mcp.servers, with their relative paths resolved.
func (m *Manifest) MCPEntries() map[string]jsonrpc.Raw {
	entries, servers, root := map[string]jsonrpc.Raw{}, object(m.root, "mcpServers"), filepath.Dir(m.path)
	resolve := func(path string) string {
		if strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../") {
			return filepath.Join(root, path)
		}
		return path
	}
	for _, name := range servers.Keys() {
		server := object(servers, name)
		if server == nil {
			continue
		}
		entry := jsonrpc.Encode(server)
		if command := text(server, "command"); command != "" {
			args := slices.Clone(jscompat.Member[[]any](server, "args"))
			for i, arg := range args {
				if path, ok := arg.(string); ok {
					args[i] = resolve(path)
				}
			}
			entry = jsonrpc.Set(entry, jsonrpc.Quote(resolve(command)), "command")
			entry = jsonrpc.Set(entry, jsonrpc.Encode(args), "args")
			entry = jsonrpc.Set(entry, jsonrpc.Quote(safefs.Abs(root, cmp.Or(text(server, "cwd"), text(server, "workingDirectory"), "."))), "cwd")
			entry = jsonrpc.Set(entry, nil, "workingDirectory")
		}
		entries[name] = entry
	}
	return entries
}

// MCPServer is an entry of mcpServers.
type MCPServer struct {
	Name              string `json:"name"`
	HasStdioTransport bool   `json:"hasStdioTransport"`
	Unsupported       bool   `json:"unsupported,omitzero"`
}

// MCPServers lists the servers that the manifest declares.
func (m *Manifest) MCPServers() (list []MCPServer) {
	servers := object(m.root, "mcpServers")
	for _, name := range servers.Keys() {
		command, url := text(object(servers, name), "command"), text(object(servers, name), "url")
		list = append(list, MCPServer{name, command != "", command == "" && url == ""})
	}
	return list
}
