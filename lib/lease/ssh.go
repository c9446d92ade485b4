package lease

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/wire"
)

const (
	maxFallbackPorts = 10
	// hostAlias is the name under which ssh looks up the pinned key, whatever the host and port.
	hostAlias = "ockit-lease"
)

var errKeyRef = errors.New("ssh.keyRef must be a secret reference with a source, a provider and an id, and never the key itself")

// Endpoint is a machine's SSH server.
type Endpoint struct {
	Host          string   `json:"host"`
	Port          uint16   `json:"port"`
	FallbackPorts []uint16 `json:"fallbackPorts,omitzero"`
	User          string   `json:"user"`
	// HostKey is the only key that is accepted from the machine, as "ALGORITHM BASE64".
	HostKey string    `json:"hostKey"`
	KeyRef  SecretRef `json:"keyRef"`
}

func (e *Endpoint) check() error {
	ports := append(slices.Clone(e.FallbackPorts), e.Port)
	slices.Sort(ports)
	switch {
	case !isWord(e.Host) || !isWord(e.User):
		return errors.New("ssh.host and ssh.user must be plain names")
	case ports[0] == 0 || len(e.FallbackPorts) > maxFallbackPorts || len(slices.Compact(ports)) <= len(e.FallbackPorts):
		return fmt.Errorf("ssh.port and up to %d ssh.fallbackPorts must be different ports", maxFallbackPorts)
	case !isHostKey(e.HostKey):
		return errors.New(`ssh.hostKey must be exactly "ALGORITHM BASE64", with no host name or comment`)
	case !slices.Contains([]string{"env", "file", "exec", "store"}, e.KeyRef.Source) || !isWord(e.KeyRef.Provider) ||
		e.KeyRef.ID == "" || strings.ContainsFunc(e.KeyRef.ID, unicode.IsControl):
		return errKeyRef
	}
	return nil
}

// isWord reports whether ssh would take text as a name, and not as an option or more.
func isWord(text string) bool {
	return text != "" && text[0] != '-' && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-:@", r)
	})
}

// isHostKey also checks that the key, which starts with the name of its algorithm, is of the algorithm given.
func isHostKey(text string) bool {
	algorithm, encoded, _ := strings.Cut(text, " ")
	key, err := base64.StdEncoding.DecodeString(encoded)
	header := string(binary.BigEndian.AppendUint32(nil, uint32(len(algorithm)))) + algorithm
	return err == nil && isWord(algorithm) && !strings.ContainsAny(encoded, "\r\n") && len(key) > len(header) && strings.HasPrefix(string(key), header)
}

// Identity is a private key: a file on the gateway's machine for the kind "path", or its text for "material".
type Identity struct {
	Kind     string `json:"kind"`
	Path     string `json:"path,omitzero"`
	Contents string `json:"contents,omitzero"`
}

// Access is all that is needed to log in to a machine. It is never stored.
type Access struct {
	Endpoint Endpoint `json:"ssh"`
	Identity Identity `json:"identity"`
}

// Access resolves the key of a ready lease. A provider that has resolveSshIdentity has the last word, even if that fails.
func (m *Manager) Access(ctx context.Context, cfg *config.Config, id string) (Access, error) {
	l, err := m.Get(id)
	switch {
	case err != nil:
		return Access{}, err
	case l.State != Ready:
		return Access{}, wire.Invalid("the lease is %s, not ready", l.State)
	case l.SSH == nil:
		return Access{}, wire.Invalid("the lease is a node, and has no SSH endpoint")
	}
	p, err := m.provider(l.ProviderID)
	if err != nil {
		return Access{}, err
	}
	if !p.ResolveIdentity.Defined() {
		key, err := l.SSH.KeyRef.resolve(cfg)
		return Access{*l.SSH, Identity{Kind: "material", Contents: key}}, err
	}
	result, err := query(ctx, "resolveSshIdentity", p.ResolveIdentity, subject{l.LeaseID, l.Profile, l.SSH.KeyRef})
	if err != nil {
		return Access{}, err
	}
	var key Identity
	err = jscompat.Parse(result, &key)
	if usable := key.Kind == "path" && filepath.IsAbs(key.Path) || key.Kind == "material" && key.Contents != ""; err != nil || !usable {
		return Access{}, errors.New("resolveSshIdentity returned neither an absolute path nor a key")
	}
	return Access{*l.SSH, key}, nil
}

// Args writes what OpenSSH needs into dir, a private folder, and returns its arguments up to the host. With them
// it reads no configuration, offers only this identity, and accepts only the pinned key.
func (a Access) Args(dir string) ([]string, error) {
	if err := a.Endpoint.check(); err != nil {
		return nil, err
	}
	knownHosts, identity := filepath.Join(dir, "known_hosts"), a.Identity.Path
	if err := os.WriteFile(knownHosts, []byte(hostAlias+" "+a.Endpoint.HostKey+"\n"), 0o600); err != nil {
		return nil, err
	}
	if a.Identity.Kind != "path" {
		identity = filepath.Join(dir, "identity")
		text := strings.ReplaceAll(jscompat.Trim(a.Identity.Contents), "\r\n", "\n") + "\n" // as OpenSSH insists
		if err := os.WriteFile(identity, []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	args := []string{"-F", "none"}
	for _, option := range []string{
		"StrictHostKeyChecking=yes", "HostKeyAlias=" + hostAlias, "UserKnownHostsFile=" + optionPath(knownHosts), "GlobalKnownHostsFile=none",
		"UpdateHostKeys=no", "IdentityFile=" + optionPath(identity), "IdentitiesOnly=yes", "IdentityAgent=none", "BatchMode=yes",
	} {
		args = append(args, "-o", option)
	}
	return append(args, "-p", strconv.Itoa(int(a.Endpoint.Port)), "-l", a.Endpoint.User, "--", a.Endpoint.Host), nil
}

// optionPath quotes a path for an option of ssh, which would split it at spaces and expand its % signs.
func optionPath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace(path) + `"`
}
