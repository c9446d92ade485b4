package cli

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"

	"ockit/lib/agent/program"
	"ockit/lib/json5"
	"ockit/lib/jsonrpc"
	"ockit/lib/safefs"
)

// geminiSettings names the file of settings that overrule a user's.
const geminiSettings = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"

// bundle tells the program of the bridge, in the dialect of bundleMcpMode. The program need not ask before it
// calls these tools, since the tool path does.
func (l *launch) bundle(bridge *program.Bridge) (err error) {
	l.execution.Env[program.TokenVariable] = bridge.Token
	server := jsonrpc.Raw(fmt.Sprintf(`{"type":"http","url":%q,"headers":{"Authorization":"Bearer ${%s}"}}`, bridge.URL, program.TokenVariable))
	switch mode := cmp.Or(l.backend.BundleMCPMode, "claude-config-file"); mode {
	case "claude-config-file":
		var path string
		server = jsonrpc.Set(server, jsonrpc.Raw("true"), "alwaysLoad") // or the model would have to search for our tools
		path, err = l.stage("mcp.json", jsonrpc.Set(nil, server, "mcpServers", program.ServerName))
		// The option takes several files, so a flag must follow it. That one also keeps out any other server.
		l.args = append(withoutMCPConfig(l.args), "--mcp-config", path, "--strict-mcp-config")
	case "codex-config-overrides":
		l.args = append(l.args, "-c", fmt.Sprintf(`mcp_servers={%s={url=%q,bearer_token_env_var=%q,default_tools_approval_mode="approve"}}`,
			program.ServerName, bridge.URL, program.TokenVariable))
	case "gemini-system-settings":
		var settings jsonrpc.Raw
		if settings, err = l.geminiBase(); err == nil {
			settings = jsonrpc.Set(settings, jsonrpc.Set(server, jsonrpc.Raw("true"), "trust"), "mcpServers", program.ServerName)
			settings = jsonrpc.Set(settings, jsonrpc.Encode([]string{program.ServerName}), "mcp", "allowed")
			l.execution.Env[geminiSettings], err = l.stage("settings.json", settings)
		}
	default:
		err = fmt.Errorf("the bundleMcpMode %q is unknown", mode)
	}
	return err
}

func withoutMCPConfig(args []string) (kept []string) {
	isFile := false
	for _, arg := range args {
		isFile = arg == "--mcp-config" || isFile && !strings.HasPrefix(arg, "-") && arg != "{prompt}"
		if !isFile && arg != "--strict-mcp-config" && !strings.HasPrefix(arg, "--mcp-config=") {
			kept = append(kept, arg)
		}
	}
	return kept
}

// geminiBase returns the system settings that ours replace, which may hold an administrator's restrictions.
func (l *launch) geminiBase() (jsonrpc.Raw, error) {
	usual := "/etc/gemini-cli/settings.json"
	if runtime.GOOS == "darwin" {
		usual = "/Library/Application Support/GeminiCli/settings.json"
	}
	path := cmp.Or(l.Env[geminiSettings], os.Getenv(geminiSettings), usual)
	text, err := os.ReadFile(path)
	if safefs.Missing(err) {
		return jsonrpc.Raw("{}"), nil
	} else if err != nil {
		return nil, err
	}
	settings, err := json5.ToJSON(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return settings, nil
}
