package host_test

import (
	"strings"
	"testing"

	"ockit/lib/plugin/host"
	"ockit/lib/plugin/host/hosttest"
)

func TestPluginSeesNoSecretOfOthers(t *testing.T) {
	t.Setenv("OPENCLAW_GATEWAY_PASSWORD", "SECRET1")
	t.Setenv("MY_GATEWAY_KEY", "SECRET2")
	t.Setenv("WEATHER_KEY", "mine1")
	h := newHost(t, host.Options{})
	load(t, h, `{
		"gateway": {"port": 4242, "auth": {"token": "${MY_GATEWAY_KEY}"}, "remote": {"password": "SECRET3"}},
		"plugins": {"entries": {"Probe": {"config": {"apiKey": "mine2"}}, "other": {"config": {"city": "SECRET4"}}}},
		"channels": {"mine": {"botToken": "mine3"}, "slack": {"room": "SECRET5"}},
		"models": {"providers": {"mine": {"apiKey": "mine4"}, "openai": {"apiKey": "SECRET6", "headers": {"X": "SECRET7"}, "maxTokens": 4343}}},
		"mcp": {"servers": {"s": {"url": "https://example.com/?key=SECRET8"}}},
		"skills": {"entries": {"s": {"env": {"K": "SECRET9"}}}}, "env": {"vars": {"OPENCLAW_GATEWAY_TOKEN": "SECRET10", "K": "mine5"}}, "hooks": {"token": "SECRET11"}
	}`, hosttest.Folder(t, "probe", `{"channels": ["mine"], "providers": ["mine"]}`))
	seen := string(must(t, method(t, h, "probe.setup")).JSON)
	for _, part := range []string{"mine1", "mine2", "mine3", "mine4", "K=mine5", "4242", "4343"} {
		if !strings.Contains(seen, part) {
			t.Errorf("the plugin does not see %s", part)
		}
	}
	for _, after := range strings.Split(seen, `"SECRET`)[1:] {
		t.Errorf("the plugin sees SECRET%.2s", after)
	}
	if strings.Contains(seen, "=SECRET") {
		t.Error("the plugin sees a secret in its environment, or in an address")
	}
}

func TestConfigGetsDefaults(t *testing.T) {
	t.Parallel()
	h := newHost(t, host.Options{})
	load(t, h, `{"plugins": {"entries": {"probe": {"config": {"a": false, "list": [{}]}}}}}`, hosttest.Folder(t, "probe", `{"configSchema": {
		"$defs": {"item": {"properties": {"n": {"default": 3}}}},
		"properties": {"a": {"default": true}, "b": {"default": {}, "$ref": "#/$defs/item"}, "c": {"$ref": "#/$defs/item"}, "list": {"items": {"$ref": "#/$defs/item"}}}
	}}`))
	wantJSON(t, must(t, method(t, h, "probe.setup")).Get("setup", "pluginConfig"), `{"a":false,"list":[{"n":3}],"b":{"n":3}}`)
}
