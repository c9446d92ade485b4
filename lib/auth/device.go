// Package auth holds what a client proves itself with: its device key, the tokens that Gateways have
// issued to it, and setup codes.
package auth

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"strconv"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/wire"
)

// Device is the identity of this machine.
type Device struct {
	key ed25519.PrivateKey
}

func (d Device) publicKey() []byte { return d.key[ed25519.SeedSize:] }

// ID returns the device id, which for a node is also the node id.
func (d Device) ID() string { return jscompat.Hash(d.publicKey()) }

// Sign returns the proof that binds params to this device and to one connection. It takes the time from
// the challenge, so a machine with a wrong clock can connect.
func (d Device) Sign(params wire.ConnectParams, challenge wire.Challenge) wire.Device {
	client, secret := params.Client, params.Auth
	text := strings.Join([]string{
		"v3", d.ID(), client.ID, client.Mode, params.Role, strings.Join(params.Scopes, ","),
		strconv.FormatInt(challenge.TS, 10), cmp.Or(secret.Token, secret.DeviceToken, secret.BootstrapToken),
		challenge.Nonce, strings.ToLower(client.Platform), strings.ToLower(client.DeviceFamily),
	}, "|")
	return wire.Device{
		ID:        d.ID(),
		PublicKey: base64.RawURLEncoding.EncodeToString(d.publicKey()),
		Signature: base64.RawURLEncoding.EncodeToString(ed25519.Sign(d.key, []byte(text))),
		SignedAt:  challenge.TS,
		Nonce:     challenge.Nonce,
	}
}
