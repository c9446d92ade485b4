// Package auth holds what a client proves itself with: its device key, the tokens that Gateways have
// issued to it, and setup codes. For a gateway it has the checks of those proofs, scopes, and its own token.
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

// maxSkewMs is how far the time of a signature may be from that of its challenge.
const maxSkewMs = 120_000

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
	params.Device = wire.Device{
		ID:        d.ID(),
		PublicKey: base64.RawURLEncoding.EncodeToString(d.publicKey()),
		SignedAt:  challenge.TS,
		Nonce:     challenge.Nonce,
	}
	params.Device.Signature = base64.RawURLEncoding.EncodeToString(ed25519.Sign(d.key, signedText("v3", params)))
	return params.Device
}

// signedText returns what a device signs. The older "v2" leaves out the platform.
func signedText(version string, params wire.ConnectParams) []byte {
	client, secret, device := params.Client, params.Auth, params.Device
	fields := []string{
		version, device.ID, client.ID, client.Mode, params.Role, strings.Join(params.Scopes, ","),
		strconv.FormatInt(device.SignedAt, 10), cmp.Or(secret.Token, secret.DeviceToken, secret.BootstrapToken), device.Nonce,
	}
	if version == "v3" {
		fields = append(fields, strings.ToLower(jscompat.Trim(client.Platform)), strings.ToLower(jscompat.Trim(client.DeviceFamily)))
	}
	return []byte(strings.Join(fields, "|"))
}

// Verify checks that the device named in params signed them, in answer to challenge.
func Verify(params wire.ConnectParams, challenge wire.Challenge) error {
	device := params.Device
	key, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(device.PublicKey, "=")) // a failure shows below
	signature, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(device.Signature, "="))
	switch {
	case len(key) != ed25519.PublicKeySize:
		return wire.Invalid("device public key invalid").Because("DEVICE_AUTH_PUBLIC_KEY_INVALID")
	case device.ID != jscompat.Hash(key):
		return wire.Invalid("device identity mismatch").Because("DEVICE_AUTH_DEVICE_ID_MISMATCH")
	case device.SignedAt < challenge.TS-maxSkewMs || device.SignedAt > challenge.TS+maxSkewMs:
		return wire.Invalid("device signature expired").Because("DEVICE_AUTH_SIGNATURE_EXPIRED")
	case device.Nonce != challenge.Nonce:
		return wire.Invalid("device nonce mismatch").Because("DEVICE_AUTH_NONCE_MISMATCH")
	case !ed25519.Verify(key, signedText("v3", params), signature) && !ed25519.Verify(key, signedText("v2", params), signature):
		return wire.Invalid("device signature invalid").Because("DEVICE_AUTH_SIGNATURE_INVALID")
	}
	return nil
}
