package main

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"ockit/lib/clitest"
	"ockit/lib/jscompat"
	"ockit/lib/wire"
)

const (
	sharedToken    = "shared-secret-1"
	deviceToken    = "device-secret-2"
	bootstrapToken = "bootstrap-secret-3"
)

func refusal(code, detail string) *wire.Error {
	return &wire.Error{Code: code, Message: "refused", Details: wire.ErrorDetails{Code: detail}}
}

// door admits the secrets that it holds, issues the device token, and remembers what it was shown.
type door struct {
	mu    sync.Mutex
	valid []wire.Auth
	shown []wire.Auth
}

func (d *door) admit(p wire.ConnectParams, hello *wire.Hello) *wire.Error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.shown = append(d.shown, p.Auth); !slices.Contains(d.valid, p.Auth) {
		e := refusal(wire.CodeInvalidRequest, "AUTH_TOKEN_MISMATCH")
		e.Message = "unknown secret " + stringify(p.Auth)
		return e
	}
	hello.Auth.DeviceToken = deviceToken
	return nil
}

// expect checks the secrets shown since the last call, and sets those that are valid from now on.
func (d *door) expect(r *rig, shown []wire.Auth, valid ...wire.Auth) {
	r.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Equal(d.shown, shown) {
		r.Errorf("the node showed %+v, want %+v", d.shown, shown)
	}
	d.shown, d.valid = nil, valid
}

var (
	shared    = wire.Auth{Token: sharedToken}
	device    = wire.Auth{DeviceToken: deviceToken}
	bootstrap = wire.Auth{BootstrapToken: bootstrapToken}
)

func guarded(t *testing.T, valid ...wire.Auth) (*rig, *door) {
	r, d := newRig(t, clitest.Files{"token": sharedToken + "\n"}), &door{valid: valid}
	r.gateway.Admit = d.admit
	return r, d
}

func TestBothApprovalsNeedNoRestart(t *testing.T) {
	r := newRig(t, nil)
	var approved atomic.Bool
	var attempts atomic.Int32
	r.gateway.Admit = func(wire.ConnectParams, *wire.Hello) *wire.Error {
		if approved.Load() {
			return nil
		}
		e := refusal("NOT_PAIRED", "PAIRING_REQUIRED")
		e.Details.RequestID = fmt.Sprint("request-", min(attempts.Add(1), 2))
		return e
	}
	r.gateway.Start()
	r.launch("--url", r.gateway.SocketURL())
	r.logs("openclaw devices approve request-1\n")
	r.logs("openclaw devices approve request-2\n") // the first has expired
	approved.Store(true)
	r.accept()
	r.node.Emit(wire.EventPairResolved, wire.PairResolved{Decision: "approved"})
	r.contains(r.invoke("file.stat", object{"path": r.ws}), `"type":"directory"`)
	r.stop()

	id := r.node.Params.Device.ID
	r.contains(r.host.Stderr(), "openclaw nodes approve", "the commands were approved", fmt.Sprintf("nodeId: %q, remoteRoot: %q", id, r.ws))
	if n := strings.Count(r.host.Stderr(), "policyVersion"); n != 1 {
		t.Errorf("the configuration was printed %d times", n)
	}
	want := "dir.fetch dir.list file.create file.fetch file.stat file.write workspace.memory workspace.skills"
	if got := strings.Join(r.node.Params.Commands, " "); got != want {
		t.Errorf("declared %s", got)
	}
	if status := <-r.node.Closed; status != websocket.StatusNormalClosure {
		t.Errorf("closed with %v", status)
	}

	r.connect()
	r.stop()
	r.lacks(r.host.Stderr(), "policyVersion")
	if r.node.Params.Device.ID != id {
		t.Error("the identity changed with the restart")
	}
}

func TestPairedNodeNeedsNeitherTokenNorURL(t *testing.T) {
	r, d := guarded(t, shared)
	r.gateway.Start()
	r.connect("--token-file", "token", "--verbose")
	r.logs("connected")
	r.stop()
	r.lacks(r.host.Stderr(), sharedToken, deviceToken)
	d.expect(r, []wire.Auth{shared}, device)

	r.launch()
	r.accept()
	r.stop()
	d.expect(r, []wire.Auth{device}, shared)

	// Once the device token is revoked, the shared one is the way back in.
	r.launch()
	r.exits(1, "AUTH_TOKEN_MISMATCH", "hint: give the Gateway's token")
	r.lacks(r.host.Stderr(), deviceToken)
	r.env = append(r.env, "OPENCLAW_GATEWAY_TOKEN="+sharedToken)
	r.connect()
	d.expect(r, []wire.Auth{device, device, shared})

	state := r.root + "/home/.local/state/ockit"
	for path, want := range map[string]os.FileMode{state: 0o700, state + "/device.json": 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
	r.lacks(fmt.Sprint(clitest.Read(t, state)), sharedToken)
}

func TestRevokedTokenIsShownOnlyOnce(t *testing.T) {
	r, d := guarded(t, shared)
	var waits atomic.Int32
	r.gateway.Admit = func(p wire.ConnectParams, hello *wire.Hello) *wire.Error {
		refused := d.admit(p, hello)
		if refused == nil && waits.Add(-1) >= 0 {
			return refusal("NOT_PAIRED", "PAIRING_REQUIRED")
		}
		return refused
	}
	r.gateway.Start()
	r.connect("--token-file", "token")
	r.logs("connected")
	waits.Store(1)
	r.node.Drop()
	r.accept()
	d.expect(r, []wire.Auth{shared, device, shared, shared})
}

func TestDeviceTokenGoesOnlyToItsGateway(t *testing.T) {
	r, d := guarded(t, shared)
	r.gateway.Start()
	r.connect("--token-file", "token")
	r.logs("connected")
	r.stop()
	r.launch("--url", r.gateway.SocketURL()+"/another")
	r.exits(1)
	d.expect(r, []wire.Auth{shared, {}})
}

func TestTokenFileAsEditorsSaveIt(t *testing.T) {
	utf16 := "\xff\xfe" + strings.Join(strings.Split(sharedToken+"\r\n", ""), "\x00") + "\x00"
	for name, text := range map[string]string{"bare": sharedToken, "windows": "\ufeff" + sharedToken + " \r\n\r\n", "utf16": utf16} {
		t.Run(name, func(t *testing.T) {
			r, _ := guarded(t, shared)
			clitest.Write(t, r.root, clitest.Files{"token": text})
			r.gateway.Start()
			r.connect("--token-file", "token")
		})
	}
}

func TestSetupCode(t *testing.T) {
	r, d := guarded(t, bootstrap)
	r.gateway.StartTLS()
	pin := jscompat.Hash(r.gateway.Certificate().Raw)
	code := base64.RawURLEncoding.EncodeToString([]byte(stringify(object{
		"url": r.gateway.SocketURL(), "bootstrapToken": bootstrapToken, "tlsFingerprint": pin, "expiresAtMs": 1,
	})))
	r.launch("--pair", "-")
	r.host.Send("oc-pair://" + code[:40] + "\n" + code[40:])
	clitest.Must(t, r.host.Stdin.Close())
	r.accept()
	r.logs("connected")
	r.stop()
	r.lacks(r.host.Stderr(), bootstrapToken, code[:40])
	d.expect(r, []wire.Auth{bootstrap}, device)

	for _, again := range [][]string{{"--pair", code}, nil} { // the second relies on the remembered pin
		r.launch(again...)
		r.accept()
		r.stop()
	}
	d.expect(r, []wire.Auth{device, device})
}

func TestJoinURL(t *testing.T) {
	r, d := guarded(t, bootstrap, device)
	var spent atomic.Bool
	mux := http.NewServeMux()
	mux.Handle("/base", r.gateway)
	mux.HandleFunc("/base/j/join-secret", func(w http.ResponseWriter, request *http.Request) {
		if spent.Swap(true) {
			http.NotFound(w, request)
			return
		}
		fmt.Fprint(w, stringify(object{"url": r.gateway.SocketURL() + "/base", "bootstrapToken": bootstrapToken}))
	})
	r.gateway.Config.Handler = mux
	r.gateway.Start()
	join := r.gateway.URL + "/base/j/join-secret"
	for range 2 {
		r.launch("--pair", join)
		r.accept()
		r.logs("connected")
		r.stop()
	}
	d.expect(r, []wire.Auth{bootstrap, device})

	r.launch("--pair", join, "--state-dir", "fresh")
	r.exits(1, "has expired or was used", "openclaw devices join-code")
	r.lacks(r.host.Stderr(), "join-secret")
}

func TestCertificateMustBeTrustedOrPinned(t *testing.T) {
	r, d := guarded(t, shared)
	r.gateway.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.gateway.StartTLS()
	pin := jscompat.Hash(r.gateway.Certificate().Raw)
	args := []string{"--url", r.gateway.SocketURL(), "--token-file", "token"}
	r.launch(args...)
	r.exits(1, "certificate", "hint: for a self-signed certificate")
	r.launch(append(args, "--tls-fingerprint", strings.Repeat("0", 64))...)
	r.exits(1, "does not have the pinned fingerprint: it has "+pin)
	d.expect(r, nil, shared)
	r.connect("--token-file", "token", "--tls-fingerprint", "SHA256:"+strings.ToUpper(pin))
}

// The unspecified address is not private, yet would reach our own Gateway if the refusal failed.
func TestPlainSocketNeedsPrivateAddress(t *testing.T) {
	r, d := guarded(t, shared)
	r.gateway.Start()
	r.launch("--url", strings.Replace(r.gateway.SocketURL(), "127.0.0.1", "0.0.0.0", 1), "--token-file", "token")
	r.exits(1, "0.0.0.0 is not a loopback or private address", "hint: use wss://")
	d.expect(r, nil)
}

func TestRedirectIsNotFollowed(t *testing.T) {
	r, d := guarded(t, shared)
	mux := http.NewServeMux()
	mux.Handle("/moved", r.gateway)
	mux.Handle("/", http.RedirectHandler("/moved", http.StatusTemporaryRedirect))
	r.gateway.Config.Handler = mux
	r.gateway.Start()
	r.launch("--url", r.gateway.SocketURL(), "--token-file", "token")
	r.logs("307")
	d.expect(r, nil)
}

func TestReconnects(t *testing.T) {
	r := newRig(t, nil)
	const wait = 1200 * time.Millisecond // longer than the backoff would be
	var attempts []time.Time
	r.gateway.Admit = func(_ wire.ConnectParams, hello *wire.Hello) *wire.Error {
		switch attempts = append(attempts, time.Now()); len(attempts) {
		case 1:
			return &wire.Error{Code: wire.CodeUnavailable, Message: "starting", RetryAfterMs: wait.Milliseconds()}
		case 3:
			hello.Policy.TickIntervalMs = 50 // and none will come
		}
		return nil
	}
	r.gateway.Start()
	r.connect()
	if gap := attempts[1].Sub(attempts[0]); gap < wait {
		t.Errorf("retried after %v, though asked to wait %v", gap, wait)
	}
	r.watchMemory()
	r.node.Drop()
	r.awaitProcesses(0, "--watch-files")
	r.accept()
	r.logs("gone silent")
	r.accept()
	r.contains(r.invoke("file.stat", object{"path": r.ws}), `"ok":true`)
}

func TestWrongProtocolEndsTheNode(t *testing.T) {
	r := newRig(t, nil)
	r.gateway.Admit = func(wire.ConnectParams, *wire.Hello) *wire.Error {
		return refusal(wire.CodeInvalidRequest, "PROTOCOL_MISMATCH")
	}
	r.gateway.Start()
	r.launch("--url", r.gateway.SocketURL())
	r.exits(1, "PROTOCOL_MISMATCH")
}

func TestOneNodePerIdentityAndGateway(t *testing.T) {
	r := serving(t, nil)
	r.launch("--url", r.gateway.SocketURL()+"/")
	r.exits(1, "another node is already connected", "--state-dir")
}
