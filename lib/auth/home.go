package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/wire"
)

// The layout of a gateway's own part of the state folder.
const (
	homeDir     = "serve"
	tokenFile   = "token" // the bare token, so that a shell can read it
	addressFile = "address.json"
)

// ErrServing is wrapped by the error for a state folder that a running gateway has open.
var ErrServing = errors.New("another gateway is using this state folder")

// Home is the folder where a gateway keeps its token, address and pairings.
type Home struct{ dir *safefs.Dir }

// OpenHome returns the gateway's folder, which is ours alone until Close: two gateways would undo each
// other's revocations.
func (s State) OpenHome() (*Home, error) {
	dir, err := anywhere.MkdirAll(filepath.Join(string(s), homeDir), safefs.Follow, 0o700)
	if err != nil {
		return nil, err
	}
	if err := claim(dir, fmt.Errorf("%s: %w", s, ErrServing)); err != nil {
		dir.Close()
		return nil, err
	}
	return &Home{dir}, nil
}

// Close withdraws the address, and lets another gateway open the folder.
func (h *Home) Close() error {
	_ = h.dir.Remove(addressFile) // there may be none
	return h.dir.Close()
}

// Load fills v from a file that Save wrote. If there is none, v stays as it is.
func (h *Home) Load(name string, v any) error {
	if err := load(h.dir.Path(name), v); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Save replaces a file, atomically and durably. v has a "version" of 1.
func (h *Home) Save(name string, v any) error { return save(h.dir, name, v) }

// Token returns the generated token, and makes one the first time.
func (h *Home) Token() (string, error) {
	token, err := readToken(h.dir.Path(tokenFile))
	if token != "" || err != nil {
		return token, err
	}
	token = rand.Text()
	return token, h.dir.WriteFile(tokenFile, strings.NewReader(token+"\n"), safefs.WriteOptions{ResetPerm: true})
}

// TokenPath returns the file of the generated token.
func (s State) TokenPath() string { return filepath.Join(string(s), homeDir, tokenFile) }

// Token returns the generated token, or "" if there is none.
func (s State) Token() (string, error) { return readToken(s.TokenPath()) }

func readToken(path string) (string, error) {
	data, err := anywhere.ReadFile(path, safefs.Follow, maxStateFile)
	if safefs.Missing(err) {
		return "", nil
	}
	return jscompat.Trim(string(data)), err
}

// Address tells the commands on this machine how to reach its gateway.
type Address struct {
	Version     int    `json:"version"`
	URL         string `json:"url"`
	Fingerprint string `json:"tlsFingerprint,omitzero"`
	// Config is the file that the gateway read, which may hold its token.
	Config string `json:"config,omitzero"`
	// Generated says that the gateway's token is the one in the state folder.
	Generated bool `json:"generatedToken,omitzero"`
}

// Announce records the address until Close.
func (h *Home) Announce(a Address) error {
	a.Version = stateVersion
	return h.Save(addressFile, a)
}

// Address returns what the gateway has announced, which is blank if none has.
func (s State) Address() (a Address, err error) {
	if err = load(filepath.Join(string(s), homeDir, addressFile), &a); safefs.Missing(err) {
		err = nil
	}
	return a, err
}

// Is reports whether a URL, as people write it, is this address.
func (a Address) Is(url string) bool {
	e, err := wire.ParseEndpoint(url, "")
	return err == nil && strings.Replace(e.URL, "//localhost:", "//127.0.0.1:", 1) == a.URL
}
