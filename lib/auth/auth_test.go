package auth

import (
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/wire"
)

const sampleURL = "wss://gateway.example"

// version1 is a state folder as release 0.1.0 wrote it. Every later release must open it.
var version1 = clitest.Files{
	"device.json": `{"version":1,"ed25519Seed":"AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="}` + "\n",
	"gateways/2ec8b0b0f4c7fc92/pairing.json": `{"version":1,"url":"wss://gateway.example",` +
		`"tlsFingerprint":"abababababababababababababababababababababababababababababababab","deviceToken":"example","served":true}` + "\n",
}

func TestOpensVersion1(t *testing.T) {
	state := State(clitest.Tree(t, version1))
	device, err := state.Device()
	clitest.Must(t, err)
	if device.ID() != "34750f98bd59fcfc946da45aaabe933be154a4b5094e1c4abf42866505f3c97e" {
		t.Errorf("device %s", device.ID())
	}
	if urls, err := state.Gateways(); err != nil || !slices.Equal(urls, []string{sampleURL}) {
		t.Errorf("gateways %v, %v", urls, err)
	}
	p, err := state.OpenPairing(sampleURL)
	clitest.Must(t, err)
	defer p.Close()
	if p.DeviceToken != "example" || p.Fingerprint != strings.Repeat("ab", 32) || !p.Served {
		t.Errorf("pairing %+v", p)
	}
	clitest.Must(t, p.Save())
	if got := clitest.Read(t, string(state)); !maps.Equal(got, version1) {
		t.Errorf("saved as %v", got)
	}
	if _, err := state.OpenPairing(sampleURL); !errors.Is(err, ErrInUse) {
		t.Errorf("a second open, after a save: %v", err)
	}
}

// The signed text is v3|ID|node-host|node|node||1800000000000|example|n-1|linux|linux.
func TestSign(t *testing.T) {
	device, err := State(clitest.Tree(t, version1)).Device()
	clitest.Must(t, err)
	for _, secret := range []wire.Auth{{Token: "example"}, {DeviceToken: "example"}, {BootstrapToken: "example"}} {
		client := wire.Client{ID: "node-host", Mode: "node", Platform: "linux", DeviceFamily: "Linux"}
		got := device.Sign(wire.ConnectParams{Client: client, Role: "node", Auth: secret}, wire.Challenge{Nonce: "n-1", TS: 1800000000000})
		want := wire.Device{
			ID: device.ID(), PublicKey: "iojj3XQJ8ZX9UtstPLpdcspnCb8dlBIb83SIAbQPb1w", SignedAt: 1800000000000, Nonce: "n-1",
			Signature: "Ge76PDmGwfzuPD1rOByh3X3XDsnHpSshry1xDWPPQxie1kLKylQhcAqo_otbUjxivouw7lyDveryF5ACAudaDg",
		}
		if got != want {
			t.Errorf("%+v: got %+v", secret, got)
		}
	}
}

func TestRivalFirstRunsAgreeOnOneKey(t *testing.T) {
	state := State(t.TempDir() + "/new/state")
	ids := make([]string, 8)
	var runs sync.WaitGroup
	for i := range ids {
		runs.Go(func() {
			if device, err := state.Device(); err == nil {
				ids[i] = device.ID()
			}
		})
	}
	runs.Wait()
	if ids[0] == "" || len(slices.Compact(ids)) != 1 {
		t.Errorf("ids %v", ids)
	}
}

func TestUnreadableKeyIsKept(t *testing.T) {
	for text, want := range map[string]string{
		"":                                      "damaged",
		`{"version":1,"ed25519Seed":"secret!"}`: "damaged",
		`{"version":1,"ed25519Seed":"AQEB"}`:    "damaged",
		`{"version":2,"ed25519Seed":{}}`:        "format 2, from a later release",
	} {
		files := clitest.Files{"device.json": text}
		dir := clitest.Tree(t, files)
		if _, err := State(dir).Device(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
		if !maps.Equal(clitest.Read(t, dir), files) {
			t.Errorf("%q was replaced", text)
		}
	}
}

func TestParseSetup(t *testing.T) {
	payload := []byte(`{"url":"wss://gateway.example","bootstrapToken":"once","expiresAtMs":1}`)
	code := base64.RawURLEncoding.EncodeToString(payload)
	for _, given := range []string{code, "OC-PAIR://" + code, " " + code[:9] + "\r\n" + code[9:] + "\n", base64.URLEncoding.EncodeToString(payload)} {
		if got, err := ParseSetup(given); err != nil || got != (Setup{URL: sampleURL, BootstrapToken: "once"}) {
			t.Errorf("%q: got %+v, %v", given, got, err)
		}
	}
	for _, given := range []string{"", code[:30], "e30", "https://gateway.example/other", sampleURL} {
		if _, err := ParseSetup(given); err == nil {
			t.Errorf("%q was accepted", given)
		}
	}
}
