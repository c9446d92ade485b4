package auth

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// The layout of the state folder. Each file is a JSON object with a "version".
const (
	deviceFile  = "device.json"
	gatewaysDir = "gateways" // holds a folder per Gateway, named by a digest of its URL
	pairingFile = "pairing.json"

	stateVersion = 1
	maxStateFile = 64 << 20
)

// ErrInUse is wrapped by the error for a pairing that another process has open.
var ErrInUse = errors.New("another node is already connected to this Gateway with the same identity")

// anywhere is the Jail that permits every path: the state folder is the user's own choice.
var anywhere *safefs.Jail

// State is the path of a state folder. It is made on first use, for its owner alone.
type State string

type storedDevice struct {
	Version int    `json:"version"`
	Seed    []byte `json:"ed25519Seed"`
}

// Device returns the identity kept in the folder, and makes one the first time.
// A damaged file is an error and stays as it is: a new key would need new approvals.
func (s State) Device() (Device, error) {
	dir, err := anywhere.MkdirAll(string(s), safefs.Follow, 0o700)
	if err != nil {
		return Device{}, err
	}
	defer dir.Close()
	if err := dir.Lock(); err != nil {
		return Device{}, err
	}
	var stored storedDevice
	if err = load(dir.Path(deviceFile), &stored); errors.Is(err, fs.ErrNotExist) {
		stored = storedDevice{stateVersion, make([]byte, ed25519.SeedSize)}
		_, _ = rand.Read(stored.Seed) // it never fails
		err = save(dir, deviceFile, stored)
	}
	if err != nil {
		return Device{}, err
	}
	if len(stored.Seed) != ed25519.SeedSize {
		return Device{}, damaged(dir.Path(deviceFile))
	}
	return Device{ed25519.NewKeyFromSeed(stored.Seed)}, nil
}

// Pairing is what a node remembers of one Gateway. A token is only ever sent to the URL that issued it.
type Pairing struct {
	Version     int    `json:"version"`
	URL         string `json:"url"`
	Fingerprint string `json:"tlsFingerprint,omitzero"`
	DeviceToken string `json:"deviceToken,omitzero"`
	// Served is set by the Gateway's first invoke, the only sign that its setup is complete.
	Served bool `json:"served,omitzero"`

	dir *safefs.Dir
}

// OpenPairing returns the pairing with the Gateway at url, which is blank if there is none yet. It is ours
// alone until Close: two nodes with one identity would keep taking each other's place.
func (s State) OpenPairing(url string) (*Pairing, error) {
	path := filepath.Join(string(s), gatewaysDir, jscompat.Hash([]byte(url))[:16])
	dir, err := anywhere.MkdirAll(path, safefs.Follow, 0o700)
	if err != nil {
		return nil, err
	}
	p := &Pairing{Version: stateVersion, URL: url, dir: dir}
	if err = claim(dir, ErrInUse); err == nil {
		err = load(dir.Path(pairingFile), p)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		dir.Close()
		return nil, err
	}
	return p, nil
}

// Save stores the pairing.
func (p *Pairing) Save() error { return save(p.dir, pairingFile, p) }

// Close lets another process open the pairing.
func (p *Pairing) Close() error { return p.dir.Close() }

// Gateways returns the URLs of the Gateways that have admitted this device.
func (s State) Gateways() ([]string, error) {
	dir, err := anywhere.OpenDir(filepath.Join(string(s), gatewaysDir), safefs.Follow)
	if safefs.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	var urls []string
	for _, name := range names {
		var p Pairing
		if err := load(filepath.Join(dir.Path(name), pairingFile), &p); err == nil {
			urls = append(urls, p.URL)
		} else if !safefs.Missing(err) {
			return nil, err
		}
	}
	return urls, err
}

// claimPatience lets a lock that is no longer anyone's come free. If its owner was killed while it started
// a child, the child shares the lock until its exec.
const claimPatience = 2 * time.Second

// claim locks dir until it is closed, or returns taken if another process has.
func claim(dir *safefs.Dir, taken error) error {
	for begin := time.Now(); time.Since(begin) < claimPatience; time.Sleep(10 * time.Millisecond) {
		if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
	}
	return taken
}

func load(path string, v any) error {
	data, err := anywhere.ReadFile(path, safefs.Follow, maxStateFile)
	if err != nil {
		return err
	}
	var header struct {
		Version int `json:"version"`
	}
	switch err := jscompat.Parse(data, &header); {
	case err == nil && header.Version > stateVersion:
		return fmt.Errorf("%s has format %d, from a later release", path, header.Version)
	case header.Version != stateVersion || jscompat.Parse(data, v) != nil:
		return damaged(path)
	}
	return nil
}

// damaged leaves out the parser's message, which may quote a secret.
func damaged(path string) error {
	return fmt.Errorf("%s is damaged: restore it, or delete it and pair again", path)
}

func save(dir *safefs.Dir, name string, v any) error {
	data, err := jscompat.Stringify(v)
	if err != nil {
		return err
	}
	return dir.WriteFile(name, bytes.NewReader(append(data, '\n')), safefs.WriteOptions{ResetPerm: true})
}
