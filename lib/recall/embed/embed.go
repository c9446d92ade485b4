// Package embed turns text into vectors through an OpenAI-compatible /embeddings endpoint.
package embed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
)

const (
	// MaxBatch is how many texts go in one request. Some servers take no more.
	MaxBatch = 32
	// maxReply is the size limit of a reply, in bytes.
	maxReply = 32 << 20
	// A search waits for its question's vector, and nobody for a batch, which a small server takes long over.
	queryTimeout = 10 * time.Second
	batchTimeout = 2 * time.Minute
	// A batch that meets a busy server is tried this often, with pauses that start at firstPause and double.
	batchTries = 3
	firstPause = 500 * time.Millisecond
)

// Endpoint is a model behind a URL.
type Endpoint struct {
	Provider string // its name in the configuration
	Model    string
	BaseURL  string
	APIKey   string
	Headers  map[string]string
	// Dimensions, if not zero, asks for vectors of that length.
	Dimensions int
	// The input_type of questions and of notes, for a model that tells them apart.
	QueryInputType, DocumentInputType string
}

// Vector is little-endian float32 values, as sqlite-vec reads them.
type Vector []byte

// Identity is the same for two endpoints whose vectors of notes can be compared. It shows no secret.
func (e *Endpoint) Identity() string {
	return jscompat.Hash(fmt.Appendf(nil, "%q %q %d %q", e.url(), e.Model, e.Dimensions, e.DocumentInputType))[:16]
}

func (e *Endpoint) url() string {
	address, _ := url.JoinPath(e.BaseURL, "embeddings") // the request fails on a bad one
	return address
}

// Query embeds a question.
func (e *Endpoint) Query(ctx context.Context, question string) (Vector, error) {
	vectors, err := e.request(ctx, queryTimeout, e.QueryInputType, []string{question})
	if err != nil {
		return nil, err
	}
	return vectors[0], nil
}

// Documents embeds up to MaxBatch texts. The vector is empty for a text that the server refuses while it takes
// others, as it may one that is too long for its model.
func (e *Endpoint) Documents(ctx context.Context, texts []string) ([]Vector, error) {
	vectors, err := e.batch(ctx, texts)
	if !Refused(err) {
		return vectors, err
	}
	if _, err := e.batch(ctx, []string{"test"}); err != nil {
		return nil, err
	}
	vectors = make([]Vector, len(texts))
	for i := range texts {
		if one, err := e.batch(ctx, texts[i:i+1]); err == nil {
			vectors[i] = one[0]
		} else if !Refused(err) {
			return nil, err
		}
	}
	return vectors, nil
}

func (e *Endpoint) batch(ctx context.Context, texts []string) ([]Vector, error) {
	for try, pause := 1, firstPause; ; try, pause = try+1, 2*pause {
		vectors, err := e.request(ctx, batchTimeout, e.DocumentInputType, texts)
		status, ok := errors.AsType[*statusError](err)
		if !ok || try == batchTries || status.code != http.StatusTooManyRequests && status.code < http.StatusBadGateway {
			return vectors, err
		}
		if !interrupt.Sleep(ctx, max(pause, min(status.retryAfter, queryTimeout))) {
			return nil, context.Cause(ctx)
		}
	}
}

// statusError leaves out the body of the reply, in which servers quote keys and notes.
type statusError struct {
	code       int
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", e.code, http.StatusText(e.code)))
}

// Refused reports whether the server is at work, and objects to what it was sent.
func Refused(err error) bool {
	status, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, status.code)
}

func (e *Endpoint) request(ctx context.Context, timeout time.Duration, inputType string, texts []string) ([]Vector, error) {
	body, err := jscompat.Stringify(struct {
		Model      string   `json:"model"`
		Input      []string `json:"input"`
		InputType  string   `json:"input_type,omitzero"`
		Dimensions int      `json:"dimensions,omitzero"`
	}{e.Model, texts, inputType, e.Dimensions})
	if err != nil {
		return nil, err
	}
	reply, err := e.post(ctx, timeout, body)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // a URL may hold a key
	} else if err != nil {
		return nil, err
	}
	return decode(reply, len(texts))
}

func (e *Endpoint) post(ctx context.Context, timeout time.Duration, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if e.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+e.APIKey)
	}
	for name, value := range e.Headers {
		request.Header.Set(name, value)
	}
	// A redirect would take the notes and the headers to a place that nobody configured.
	client := http.Client{Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After"))
		return nil, &statusError{response.StatusCode, time.Duration(seconds) * time.Second}
	}
	return jsonl.ReadAll(response.Body, maxReply)
}

func decode(body []byte, count int) ([]Vector, error) {
	var reply struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float32 `json:"embedding"`
		} `json:"data"`
	}
	if jscompat.Parse(body, &reply) != nil {
		return nil, errors.New("the endpoint's reply is not a list of embeddings")
	} else if len(reply.Data) != count {
		return nil, fmt.Errorf("the endpoint sent %d embeddings for %d texts", len(reply.Data), count)
	}
	vectors := make([]Vector, count)
	for i, item := range reply.Data {
		at := *cmp.Or(item.Index, &i)
		if at < 0 || at >= count || vectors[at] != nil {
			return nil, fmt.Errorf("the endpoint sent an embedding with the wrong index %d", at)
		} else if len(item.Embedding) == 0 || len(item.Embedding) != len(reply.Data[0].Embedding) {
			return nil, errors.New("the endpoint sent embeddings that are empty or of unequal length")
		}
		vectors[at] = Pack(item.Embedding)
	}
	return vectors, nil
}
