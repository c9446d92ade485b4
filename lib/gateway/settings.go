package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"ockit/lib/auth"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/nodes"
)

// DefaultPort is OpenClaw's.
const DefaultPort = 18789

// Settings is the key "gateway", with the environment and the defaults applied.
type Settings struct {
	Port           int    `json:"port"`
	Bind           string `json:"bind"`
	CustomBindHost string `json:"customBindHost"`
	PublicOrigin   string `json:"publicOrigin"`
	Auth           struct {
		Mode      string         `json:"mode"`
		Token     any            `json:"token"` // text, or an object that refers to a secret
		Password  any            `json:"password"`
		RateLimit auth.RateLimit `json:"rateLimit"`
	} `json:"auth"`
	TLS struct {
		Enabled  bool   `json:"enabled"`
		CertPath string `json:"certPath"`
		KeyPath  string `json:"keyPath"`
	} `json:"tls"`
	ControlUI struct {
		Enabled        bool     `json:"enabled"`
		AllowedOrigins []string `json:"allowedOrigins"`
	} `json:"controlUi"`
	Nodes struct {
		Pairing struct {
			AutoApproveLocal bool `json:"autoApproveLocal"`
		} `json:"pairing"`
		Commands nodes.Policy `json:"commands"`
	} `json:"nodes"`
	Reload struct {
		Mode string `json:"mode"`
	} `json:"reload"`

	// Secret is the shared token or password, or "" if none is given. SecretFrom says where it is, for people.
	Secret     string `json:"-"`
	SecretFrom string `json:"-"`
}

// SettingsOf reads the settings of a gateway. A key that would restrict access, and that we cannot enforce,
// is an error.
func SettingsOf(cfg *config.Config) (*Settings, error) {
	s, err := ClientSettingsOf(cfg)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkRestrictions(cfg), s.check()); err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Path, err)
	}
	return s, nil
}

// ClientSettingsOf reads enough to reach the gateway that cfg describes, which may be OpenClaw's own.
func ClientSettingsOf(cfg *config.Config) (*Settings, error) {
	var file struct {
		Gateway Settings `json:"gateway"`
	}
	s := &file.Gateway
	s.Port, s.Nodes.Pairing.AutoApproveLocal, s.ControlUI.Enabled = DefaultPort, true, true
	s.Auth.RateLimit = auth.RateLimit{MaxAttempts: 10, WindowMs: 60_000, LockoutMs: 300_000}
	err := cfg.Decode(&file)
	if err != nil {
		return nil, err
	}
	if text := jscompat.Trim(cfg.Getenv("OPENCLAW_GATEWAY_PORT")); text != "" {
		if s.Port, err = strconv.Atoi(text); err != nil {
			return nil, fmt.Errorf("OPENCLAW_GATEWAY_PORT is %q, which is not a number", text)
		}
	}
	if err := s.findSecret(cfg); err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.Path, err)
	}
	return s, nil
}

func (s *Settings) findSecret(cfg *config.Config) (err error) {
	kind, value := "token", s.Auth.Token
	if s.Auth.Mode == "password" || s.Auth.Mode == "" && value == nil && s.Auth.Password != nil {
		kind, value = "password", s.Auth.Password
	}
	variable, key := "OPENCLAW_GATEWAY_"+strings.ToUpper(kind), "gateway.auth."+kind
	if s.Secret, s.SecretFrom = jscompat.Trim(cfg.Getenv(variable)), variable; s.Secret != "" {
		return nil
	}
	if value == nil && kind == "token" {
		return nil
	}
	s.SecretFrom = key + " in " + cfg.Path
	if s.Secret, err = secretOf(cfg, value); err != nil {
		return fmt.Errorf("%s %w", key, err)
	}
	return nil
}

// secretOf reads a secret that is text, or a reference to a variable.
func secretOf(cfg *config.Config, value any) (string, error) {
	text, _ := value.(string)
	if ref, ok := value.(map[string]any); ok {
		if ref["source"] != "env" {
			return "", errors.New(`can refer only to the source "env"`)
		}
		variable, _ := ref["id"].(string)
		text = cfg.Getenv(variable)
	}
	// A reference that stayed as written would be a secret that anyone can guess.
	if text = jscompat.Trim(text); text == "" || strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}") {
		return "", errors.New("is empty, is not text, or names a variable that is not set")
	}
	return text, nil
}

func (s *Settings) check() error {
	switch limit := s.Auth.RateLimit; {
	case !slices.Contains([]string{"", "none", "token", "password"}, s.Auth.Mode):
		return fmt.Errorf("gateway.auth.mode %q is not supported: use \"token\" or \"password\"", s.Auth.Mode)
	case s.Auth.Mode == "" && s.Auth.Token != nil && s.Auth.Password != nil:
		return errors.New("gateway.auth has a token and a password: set gateway.auth.mode")
	case limit.MaxAttempts < 1 || limit.WindowMs < 1 || limit.LockoutMs < 1:
		return errors.New("the numbers of gateway.auth.rateLimit must be above zero")
	case max(limit.WindowMs, limit.LockoutMs) > maxTimeoutMs:
		return fmt.Errorf("the times of gateway.auth.rateLimit must be at most %d", maxTimeoutMs)
	}
	return nil
}

// checkRestrictions refuses the restrictions that we do not implement, and a mistyped one.
func checkRestrictions(cfg *config.Config) error {
	for _, key := range []string{"gateway.roles", "gateway.tls.caPath"} {
		if _, ok := cfg.Lookup(key); ok {
			return fmt.Errorf("%s restricts access in a way that oc-gateway cannot enforce", key)
		}
	}
	if _, ok := cfg.Lookup("gateway.nodes.denyCommands"); ok {
		return errors.New("gateway.nodes.denyCommands is now spelled gateway.nodes.commands.deny")
	}
	for _, closed := range [][2]string{
		{"gateway.auth", "mode token password rateLimit allowTailscale identityScopes trustedProxy"},
		{"gateway.auth.rateLimit", "maxAttempts windowMs lockoutMs exemptLoopback"},
		{"gateway.tls", "enabled autoGenerate certPath keyPath"},
		{"gateway.tools", "allow deny"},
		{"gateway.nodes.commands", "allow deny"},
		{"gateway.nodes.pairing", "autoApproveLocal autoApproveCidrs sshVerify"},
	} {
		for _, key := range keysAt(cfg, closed[0]) {
			if !slices.Contains(strings.Fields(closed[1]), key) {
				return fmt.Errorf("%s has the unknown key %q", closed[0], key)
			}
		}
	}
	return nil
}

// keysAt returns the sorted keys of the object at a dotted path, if there is one.
func keysAt(cfg *config.Config, path string) []string {
	value, _ := cfg.Lookup(path)
	object, _ := value.(map[string]any)
	return slices.Sorted(maps.Keys(object))
}

// listenAddress returns where to listen. bind is an IP address or one of OpenClaw's words.
func listenAddress(bind, custom string, port int) (netip.AddrPort, error) {
	if port < 0 || port > 65535 {
		return netip.AddrPort{}, fmt.Errorf("the port %d is not from 0 to 65535", port)
	}
	switch bind {
	case "", "loopback", "localhost", "auto":
		bind = "127.0.0.1"
	case "lan":
		bind = "0.0.0.0"
	case "custom":
		bind = custom
	}
	addr, err := netip.ParseAddr(strings.Trim(bind, "[]"))
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf(`cannot bind %q: give "loopback", "lan" or an IP address`, bind)
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)), nil
}

// origins returns the web pages that may call the gateway, and their host names.
func (s *Settings) origins() (origins, hosts []string) {
	for _, origin := range append([]string{s.PublicOrigin}, s.ControlUI.AllowedOrigins...) {
		if u, err := url.Parse(origin); err == nil && u.Host != "" {
			origins, hosts = append(origins, origin), append(hosts, u.Hostname())
		}
	}
	return origins, hosts
}
