package host

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"ockit/lib/config"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin"
)

type object = map[string]any

// visible returns the configuration that a plugin may see: its own entry, channels and providers whole, no other
// plugin's entry or channel, and the rest without secrets.
func visible(cfg *config.Config, p *plugin.Plugin) jsonrpc.Raw {
	section := func(path string) object {
		value, _ := cfg.Lookup(path)
		members, _ := value.(object)
		return members
	}
	own := func(path string, ids ...string) object {
		members := maps.Clone(section(path))
		maps.DeleteFunc(members, func(id string, _ any) bool {
			return !slices.ContainsFunc(ids, func(mine string) bool { return strings.EqualFold(id, mine) })
		})
		return members
	}
	view := withoutSecrets(section("")).(object)
	view["plugins"] = object{"entries": own("plugins.entries", p.ID), "slots": section("plugins.slots")}
	view["channels"] = own("channels", append([]string{"defaults"}, p.Manifest.Channels...)...)
	delete(view, "mcp") // a server's arguments and address often hold a key
	delete(view, "meta")
	plain := jsonrpc.Encode(view)
	for id, provider := range own("models.providers", p.Manifest.Providers...) {
		plain = jsonrpc.Set(plain, jsonrpc.Encode(provider), "models", "providers", id)
	}
	return plain
}

func withoutSecrets(value any) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutSecrets(item)
		}
		return items
	case object:
		kept := object{}
		for key, field := range value {
			if !holdsSecret(key) {
				kept[key] = withoutSecrets(field)
			}
		}
		return kept
	}
	return value
}

func holdsSecret(key string) bool {
	key = strings.ToLower(key)
	endings := []string{"token", "password", "passphrase", "secret", "secrets", "apikey", "privatekey", "credentials", "headers"}
	return key == "env" || key == "auth" || slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(key, ending) })
}

// environ returns our environment and the configuration's, without the gateway's token or password under any name.
func environ(cfg *config.Config) []string {
	secrets := []string{cfg.Getenv("OPENCLAW_GATEWAY_TOKEN"), cfg.Getenv("OPENCLAW_GATEWAY_PASSWORD")}
	for _, key := range []string{"gateway.auth.token", "gateway.auth.password", "gateway.remote.token", "gateway.remote.password"} {
		value, _ := cfg.Lookup(key)
		secret, _ := value.(string)
		if reference, ok := value.(object); ok {
			secret = cfg.Getenv(fmt.Sprint(reference["id"]))
		}
		secrets = append(secrets, secret)
	}
	return slices.DeleteFunc(append(os.Environ(), cfg.Vars()...), func(entry string) bool {
		_, value, _ := strings.Cut(entry, "=")
		return value != "" && slices.Contains(secrets, value)
	})
}
