package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"time"

	"ockit/lib/auth"
	"ockit/lib/cli"
	"ockit/lib/interrupt"
	"ockit/lib/wire"
)

const (
	firstRetry = 500 * time.Millisecond
	lastRetry  = 30 * time.Second
	// steady is how long a connection must last for its end to count as a new outage.
	steady = 10 * time.Second
	// firstRedeclare is when a node that has never been used first connects anew. A Gateway drops the
	// commands that its configuration lacked at the time of the connect, and tells the node nothing.
	firstRedeclare = 30 * time.Second
)

// stayConnected returns when ctx ends, or with a failure that no retry can cure.
func (n *node) stayConnected(ctx context.Context) error {
	var retry retrier
	for redeclare := firstRedeclare; ctx.Err() == nil; {
		conn, err := n.connect(ctx)
		if err != nil {
			if retry.hopeless(err) {
				return explain(fmt.Errorf("connect to %s: %w", n.gateway.URL, err))
			}
			retry.pause(ctx, n.awaitApproval(err))
			continue
		}
		began := time.Now()
		retry.connected(n.gateway.URL, conn.Hello)
		err = n.serve(ctx, conn, redeclare)
		n.renewOffer(ctx)
		if errors.Is(err, errUnused) {
			redeclare *= 2
			continue
		}
		if time.Since(began) > steady {
			retry.failures = 0
		}
		retry.pause(ctx, fmt.Errorf("disconnected: %w", err))
	}
	return nil
}

// connect tries each secret in turn until the Gateway takes one. The device token comes first, so a paired
// node does not send the shared one.
func (n *node) connect(ctx context.Context) (conn *wire.Conn, err error) {
	secrets := slices.DeleteFunc([]wire.Auth{
		{DeviceToken: n.pairing.DeviceToken}, {BootstrapToken: n.setup.BootstrapToken}, {Token: n.Token}, {Password: n.Password},
	}, func(secret wire.Auth) bool { return secret == wire.Auth{} || slices.Contains(n.refused, secret) })
	if len(secrets) == 0 {
		secrets = []wire.Auth{{}} // the Gateway may ask for none
	}
	for i, secret := range secrets {
		conn, err = wire.Dial(ctx, n.gateway, func(c wire.Challenge) wire.ConnectParams { return n.introduce(secret, c) })
		if redact(refusalIn(err), secret); !unauthorized(err) || i == len(secrets)-1 {
			break
		}
		n.refused = append(n.refused, secret)
	}
	if err != nil {
		return nil, err
	}
	n.refused, n.setup.BootstrapToken = nil, "" // a code admits once
	if token := cmp.Or(conn.Hello.Auth.DeviceToken, n.pairing.DeviceToken); token != n.pairing.DeviceToken ||
		n.gateway.Fingerprint != n.pairing.Fingerprint {
		n.pairing.DeviceToken, n.pairing.Fingerprint = token, n.gateway.Fingerprint
		n.savePairing()
	}
	return conn, nil
}

// redact keeps a secret out of our log even if the server quotes it.
func redact(refusal *wire.Error, secret wire.Auth) {
	if text := cmp.Or(secret.DeviceToken, secret.BootstrapToken, secret.Token, secret.Password); text != "" {
		refusal.Message = strings.ReplaceAll(refusal.Message, text, "***")
	}
	refusal.Message = cli.Printable(refusal.Message)
}

// savePairing only warns: a full disk must not take a working node down.
func (n *node) savePairing() {
	if err := n.pairing.Save(); err != nil {
		log.Printf("the pairing will not outlast this run: %v", err)
	}
}

func (n *node) introduce(secret wire.Auth, challenge wire.Challenge) wire.ConnectParams {
	client := wire.Client{ID: "node-host", Mode: "node", Version: cli.Version, Platform: "linux", DeviceFamily: "Linux", DisplayName: n.Name}
	if runtime.GOOS == "darwin" {
		client.Platform, client.DeviceFamily = "macos", "Mac"
	}
	params := wire.ConnectParams{
		MinProtocol: wire.Protocol, MaxProtocol: wire.Protocol, Client: client, Role: "node",
		Caps: append([]string{"file"}, n.offer.Caps...), Commands: n.declared(), Auth: secret,
	}
	params.Device = n.device.Sign(params, challenge)
	return params
}

// errPending stands for a refusal that an operator's approval will end.
var errPending = errors.New("waiting for the Gateway's operator to approve this device")

// awaitApproval shows the steps to take if err asks for them, and then returns errPending in its place.
func (n *node) awaitApproval(err error) error {
	refusal := refusalIn(err)
	if refusal.Details.Code != "PAIRING_REQUIRED" {
		return fmt.Errorf("connect to %s: %w", n.gateway.URL, err)
	}
	n.pairing.Served = false // the Gateway has forgotten us, if it ever knew us
	n.guide.devicePending(refusal.Details.RequestID)
	return errPending
}

// refusalIn returns the Gateway's refusal in err, or a blank one.
func refusalIn(err error) *wire.Error {
	refusal, _ := errors.AsType[*wire.Error](err)
	return cmp.Or(refusal, &wire.Error{})
}

func unauthorized(err error) bool {
	code := refusalIn(err).Details.Code
	return strings.HasPrefix(code, "AUTH_") && code != "AUTH_RATE_LIMITED"
}

func untrusted(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	return unverified || errors.Is(err, wire.ErrFingerprint) || errors.Is(err, wire.ErrPlaintext)
}

// explain adds the next step to a failure to connect.
func explain(err error) error {
	switch {
	case errors.Is(err, wire.ErrPlaintext):
		return cli.Hint(err, "use wss://, or reach the Gateway through an SSH tunnel or a tailnet")
	case errors.Is(err, wire.ErrFingerprint):
		return cli.Hint(err, "if the Gateway's certificate was replaced, pass the new one's --tls-fingerprint")
	case untrusted(err):
		return cli.Hint(err, "for a self-signed certificate, pass its --tls-fingerprint")
	case errors.Is(err, auth.ErrJoinSpent), refusalIn(err).Details.Code == "AUTH_BOOTSTRAP_TOKEN_INVALID":
		return cli.Hint(err, `a code works once, for ten minutes: make another with "openclaw devices join-code"`)
	case unauthorized(err):
		return cli.Hint(err, "give the Gateway's token in OPENCLAW_GATEWAY_TOKEN or --token-file, or use --pair")
	}
	return err
}

// retrier paces the attempts to connect, and logs each change of state once.
type retrier struct {
	failures     int
	pendingSince time.Time
	proven       bool // this Gateway has admitted us since we started
	said         string
}

// hopeless reports whether only the user can cure err. An untrusted peer where the right one has been
// before may be a captive portal, which passes.
func (r *retrier) hopeless(err error) bool {
	refusal := refusalIn(err)
	transient := refusal.RetryAfterMs > 0 || refusal.Details.Code == "AUTH_RATE_LIMITED" ||
		refusal.Details.Code == "DEVICE_AUTH_SIGNATURE_EXPIRED"
	return refusal.Code == wire.CodeInvalidRequest && !transient || untrusted(err) && !r.proven
}

func (r *retrier) connected(url string, hello wire.Hello) {
	r.proven, r.pendingSince = true, time.Time{}
	r.say(fmt.Sprintf("connected to %s, version %s", url, hello.Server.Version))
}

func (r *retrier) pause(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	r.say(err.Error() + "; retrying")
	interrupt.Sleep(ctx, r.delay(err, time.Now()))
}

// delay doubles with each failure, less some jitter so that a Gateway's nodes do not return all at once.
// An operator is waiting for the outcome of an approval, so that is polled briskly at first.
func (r *retrier) delay(err error, now time.Time) time.Duration {
	if errors.Is(err, errPending) {
		r.pendingSince = cmp.Or(r.pendingSince, now)
		return min(max(now.Sub(r.pendingSince)/30, time.Second), lastRetry/2)
	}
	delay := min(firstRetry<<min(r.failures, 8), lastRetry)
	r.failures++
	asked := time.Duration(refusalIn(err).RetryAfterMs) * time.Millisecond
	return max(delay-rand.N(delay/4), min(asked, time.Hour))
}

func (r *retrier) say(state string) {
	if state != r.said {
		r.said = state
		log.Print(cli.Printable(state))
	}
}
