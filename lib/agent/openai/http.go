package openai

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"ockit/lib/agent/backend"
	"ockit/lib/cli"
	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/session"
	"ockit/lib/sse"
)

const (
	// A request is tried this often. Unless the server names a pause, they start at firstPause and double.
	maxTries   = 4
	firstPause = 500 * time.Millisecond
	// maxPause is the longest Retry-After that is waited for. Past it, a fallback or the user does better.
	maxPause = time.Minute
	// lingering is how long the end of a body may follow its last event, for the connection to be kept.
	lingering = 100 * time.Millisecond
	// maxComplaint bounds what is quoted of a server's error, and maxRefusal what is read of it.
	maxComplaint = 500
	maxRefusal   = 64 << 10
)

var errCutShort = errors.New("the stream ended before the answer did")

// refusal is an error that the server sent.
type refusal struct {
	status int // 0 in the middle of a stream
	text   string
	pause  time.Duration // from Retry-After
}

func (r *refusal) Error() string {
	what := "the endpoint failed"
	if r.status != 0 {
		what = strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", r.status, http.StatusText(r.status)))
	}
	if r.pause > maxPause {
		what += fmt.Sprintf(", and asks for a pause of %v", r.pause.Round(time.Second))
	}
	if r.text == "" {
		return what
	}
	return what + ": " + cli.Printable(jscompat.Truncate(r.text, maxComplaint))
}

// Is recognizes an overflow by the words of OpenAI, llama.cpp, vLLM and others, which share no code for it.
func (r *refusal) Is(target error) bool {
	phrases := []string{"context length", "context size", "context window", "context_length", "prompt is too long"}
	return target == backend.ErrOverflow && r.status != http.StatusTooManyRequests &&
		slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(strings.ToLower(r.text), phrase) })
}

// complaint returns the message of an error's body.
func complaint(body []byte) string {
	if !jsonrpc.Valid(body) {
		return ""
	}
	at := func(path ...string) string { return jsonrpc.Text(jsonrpc.Get(body, path...)) }
	return cmp.Or(at("error", "message"), at("error"), at("message"))
}

// complete gets one answer. It tries again only while nothing of the answer has been passed on.
func (m *Model) complete(ctx context.Context, a *backend.Attempt, conversation []session.Message) (session.Message, error) {
	body, err := jscompat.Stringify(m.request(a, conversation))
	if err != nil {
		return session.Message{}, err
	}
	for try := 1; ; try++ {
		d := &draft{attempt: a}
		if err = m.post(ctx, body, d); err == nil {
			return d.message()
		}
		pause, passing := pauseAfter(err, try)
		if !passing || try == maxTries || d.size > 0 || ctx.Err() != nil {
			return session.Message{}, err
		}
		log.Printf("model %s: %v; trying again in %v", m.id, err, pause.Round(time.Millisecond))
		if !interrupt.Sleep(ctx, pause) {
			return session.Message{}, context.Cause(ctx)
		}
	}
}

// pauseAfter reports whether a failure may pass, and how long to wait for that.
func pauseAfter(err error, try int) (pause time.Duration, passing bool) {
	pause = firstPause << (try - 1)
	pause -= rand.N(pause / 4)
	r, refused := errors.AsType[*refusal](err)
	if !refused {
		broken := []error{errCutShort, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE}
		return pause, slices.ContainsFunc(broken, func(e error) bool { return errors.Is(err, e) })
	}
	busy := r.status == http.StatusRequestTimeout || r.status == http.StatusTooManyRequests || r.status >= http.StatusInternalServerError
	return cmp.Or(r.pause, pause), busy && r.pause <= maxPause && !errors.Is(err, backend.ErrOverflow)
}

// retryAfter returns the pause that a response asks for, or 0.
func retryAfter(h http.Header) time.Duration {
	const longest = 1 << 30 // keeps the product within a Duration
	if ms, _ := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); ms > 0 {
		return time.Duration(min(ms, longest) * float64(time.Millisecond))
	} else if seconds, _ := strconv.ParseFloat(h.Get("Retry-After"), 64); seconds > 0 {
		return time.Duration(min(seconds, longest) * float64(time.Second))
	} else if date, err := http.ParseTime(h.Get("Retry-After")); err == nil {
		return max(time.Until(date), 0)
	}
	return 0
}

// post makes one request, and reads its stream into d.
func (m *Model) post(ctx context.Context, body []byte, d *draft) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watchdog := time.AfterFunc(m.silence, func() { stop(fmt.Errorf("the endpoint said nothing for %v", m.silence)) })
	defer watchdog.Stop()
	response, err := m.send(ctx, body)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal)) // the status says enough without it
		return m.redact(&refusal{response.StatusCode, complaint(text), retryAfter(response.Header)})
	} else if kind := response.Header.Get("Content-Type"); !strings.HasPrefix(kind, sse.ContentType) {
		return fmt.Errorf("the endpoint answered with %.100q, not a stream of events: check the provider's baseUrl", kind)
	}
	var done bool
	var failure error
	err = new(sse.Cursor).Read(response.Body, maxAnswer, func(_ string, data []byte) {
		if done = done || string(data) == "[DONE]"; done {
			watchdog.Reset(lingering)
		} else if watchdog.Reset(m.silence); failure == nil {
			if failure = m.redact(d.add(data)); failure != nil {
				stop(failure)
			}
		}
	})
	switch {
	case failure != nil, done, d.finishReason != "":
		return failure
	case errors.Is(err, io.EOF):
		return errCutShort
	}
	return cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %w", errCutShort, err))
}

func (m *Model) send(ctx context.Context, body []byte) (*http.Response, error) {
	address, _ := url.JoinPath(m.url, "chat/completions") // New has checked it
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", sse.ContentType)
	if m.key != "" {
		request.Header.Set("Authorization", "Bearer "+m.key)
	}
	for name, value := range m.headers {
		request.Header.Set(name, value)
	}
	// A redirect would take the conversation and the headers to a place that nobody configured.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // a URL may hold a key
	}
	return response, err
}

// redact takes the credentials out of what a server said, since some quote them.
func (m *Model) redact(err error) error {
	const shortest = 8 // a placeholder such as "ollama" is no secret, and may be a word of the message
	if r, ok := errors.AsType[*refusal](err); ok {
		for _, secret := range slices.AppendSeq([]string{m.key}, maps.Values(m.headers)) {
			if len(secret) >= shortest {
				r.text = strings.ReplaceAll(r.text, secret, "***")
			}
		}
	}
	return err
}
