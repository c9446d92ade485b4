package finding

// The package and its manifest.
var (
	BadTarball       = &Rule{"bad-tarball", Error, "The tarball is damaged, unsafe or too large", "pack it again with `npm pack`"}
	BadManifest      = &Rule{"bad-manifest", Error, "openclaw.plugin.json is missing or not valid", `write a JSON5 object with a string "id" and an object "configSchema"`}
	BadPackage       = &Rule{"bad-package", Error, "package.json is not valid", "correct package.json"}
	BadEntry         = &Rule{"bad-entry", Error, "An entry file is missing or outside the package", "name a file of the package in openclaw.extensions, and ship it"}
	UnbuiltEntry     = &Rule{"unbuilt-entry", Warning, "A managed install refuses a TypeScript entry", "ship the compiled file, and name it in openclaw.runtimeExtensions"}
	IncompatibleHost = &Rule{"incompatible-host", Error, "The plugin asks for another OpenClaw release", "upgrade OpenClaw, or widen the range in package.json"}
	UnsafePath       = &Rule{"unsafe-path", Error, "OpenClaw blocks a plugin that everyone can write to", "run chmod o-w on it"}
	BadContract      = &Rule{"bad-contract", Warning, "OpenClaw ignores an entry of contracts", "use a known key with a list of ids"}
	MissingExecutor  = &Rule{"missing-executor-artifact", Error, "contracts.codeModeExecutors has no artifact", "add code-mode-executor-api.js beside the entry, and export codeModeExecutor from it"}
	BadChannelConfig = &Rule{"bad-channel-config", Warning, "A channel has no usable entry in channelConfigs", `give each channel {"schema": {"type": "object"}} or stricter under channelConfigs`}
	BadConfigSchema  = &Rule{"bad-config-schema", Error, "configSchema is not a JSON Schema", "correct configSchema; a $ref must point inside it"}
	BadConfig        = &Rule{"bad-config", Error, "The plugin's configuration does not match its configSchema", "correct plugins.entries.<id>.config"}
	NeedsConfig      = &Rule{"needs-config", Note, "The plugin does not load until it is configured", "set plugins.entries.<id>.config in openclaw.json"}
)

// Imports.
var (
	RemovedSubpath       = &Rule{"removed-sdk-subpath", Error, "The SDK does not export the subpath", "import from a subpath that this release exports"}
	PrivateSubpath       = &Rule{"private-sdk-subpath", Warning, "The SDK subpath is private to OpenClaw's own plugins", "use a public subpath: this one has no types and may go without notice"}
	MissingExport        = &Rule{"missing-sdk-export", Error, "The SDK subpath does not export the name", "remove the import, or replace what uses it"}
	UndeclaredDependency = &Rule{"undeclared-dependency", Error, "package.json does not declare an imported package", `add it to "dependencies": an install brings no other`}
	MissingModule        = &Rule{"missing-module", Error, "An imported file is not in the package", `correct the path, or add the file to "files" in package.json`}
	ImportEscape         = &Rule{"import-escape", Error, "An import leads out of the package", "move the file into the package, or depend on the package that holds it"}
	ExtensionImport      = &Rule{"extension-import", Error, "An import reaches into another plugin's dist/extensions", "use an openclaw/plugin-sdk subpath"}
)

// Loading.
var (
	SyntaxError     = &Rule{"syntax-error", Error, "A file cannot be loaded as the kind of module that it is", "correct the file"}
	LoadError       = &Rule{"load-error", Error, "The plugin throws while it loads or registers", "correct the code, or move the work into a service or handler"}
	MissingRegister = &Rule{"missing-register", Error, "The entry exports no register function", "export default definePluginEntry({ id, register(api) {} }); activate is never called"}
	AsyncRegister   = &Rule{"async-register", Error, "register returns a promise", "make register synchronous, and move awaited work into api.registerService({ id, start })"}
	IDMismatch      = &Rule{"id-mismatch", Error, "The entry and the manifest have different ids", "use the manifest's id in the entry"}
	KindMismatch    = &Rule{"kind-mismatch", Warning, "The entry and the manifest have different kinds", "declare kind in the manifest only"}
	Timeout         = &Rule{"timeout", Error, "The plugin did not finish loading in time", "remove the endless loop, or raise --timeout"}
	MemoryLimit     = &Rule{"memory-limit", Error, "The plugin ran out of memory while it loaded", "move large allocations into a service or handler"}
	Unknowable      = &Rule{"undetermined", Undetermined, "The result depends on code that inspection does not run", "confirm with `openclaw plugins inspect --runtime`, if you trust the plugin"}
)

// Registrations.
var (
	UndeclaredTools    = &Rule{"undeclared-tools", Error, "contracts.tools does not list a tool", "list every tool in contracts.tools"}
	UndeclaredContract = &Rule{"undeclared-contract", Error, "contracts does not list a registration", "list it in contracts"}
	BadRegistration    = &Rule{"bad-registration", Error, "OpenClaw refuses a registration", "correct the call as the message says"}
	Adjusted           = &Rule{"adjusted-registration", Warning, "OpenClaw changes or ignores part of a registration", "correct the call as the message says"}
	LateRegistration   = &Rule{"late-registration", Warning, "A registration comes after register has returned, and is dropped", "make the call before register returns"}
	UnknownHook        = &Rule{"unknown-hook", Warning, "api.on names no hook", "use a hook that this release has"}
	DeadHook           = &Rule{"dead-hook", Warning, "api.registerHook names a typed hook, and is never called", "use api.on"}
	NeedsGrant         = &Rule{"needs-grant", Note, "A registration needs the operator's consent", "set it in openclaw.json"}
	DeprecatedAlias    = &Rule{"deprecated-alias", Warning, "A flat api method is deprecated", "call it through its group"}
	RemovedMethod      = &Rule{"removed-method", Error, "api has no such method", "remove the call"}
	BadAgentTool       = &Rule{"bad-agent-tool", Error, "A node command's agentTool has an unusable name", "start it with a letter, and use at most 64 letters, digits, _ and -"}
	BadSurfaces        = &Rule{"bad-surfaces", Error, "Prompt guidance has empty or unknown surfaces", "leave surfaces out to mean all of them"}
)

// The set of plugins.
var (
	Conflict        = &Rule{"conflict", Error, "A name is registered twice, and the first keeps it", "rename one, or disable one of the plugins"}
	DuplicatePlugin = &Rule{"duplicate-plugin", Warning, "Two plugins have one id, and only one loads", "remove one copy"}
	MissingPlugin   = &Rule{"missing-plugin", Warning, "A configured or required plugin is not installed", "install it, or remove what names it"}
	Disabled        = &Rule{"disabled", Note, "The configuration keeps the plugin from loading", "change plugins in openclaw.json, if it should load"}
	BaselineChanged = &Rule{"baseline-changed", Error, "The registrations differ from the baseline", "review the change, then run again with --write-baseline"}
)

// Rules lists every rule.
var Rules = []*Rule{
	BadTarball, BadManifest, BadPackage, BadEntry, UnbuiltEntry, IncompatibleHost, UnsafePath, BadContract,
	MissingExecutor, BadChannelConfig, BadConfigSchema, BadConfig, NeedsConfig,
	RemovedSubpath, PrivateSubpath, MissingExport, UndeclaredDependency, MissingModule, ImportEscape, ExtensionImport,
	SyntaxError, LoadError, MissingRegister, AsyncRegister, IDMismatch, KindMismatch, Timeout, MemoryLimit, Unknowable,
	UndeclaredTools, UndeclaredContract, BadRegistration, Adjusted, LateRegistration, UnknownHook, DeadHook,
	NeedsGrant, DeprecatedAlias, RemovedMethod, BadAgentTool, BadSurfaces,
	Conflict, DuplicatePlugin, MissingPlugin, Disabled, BaselineChanged,
}
