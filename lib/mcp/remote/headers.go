package remote

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"ockit/lib/mcp/mirror"
)

// ParseHeaders reads lines of "Name: value". It skips empty ones and those that start with #.
// An error gives the line's number but not its text, which may be a secret.
func ParseHeaders(text string) (http.Header, error) {
	header := http.Header{}
	for i, line := range strings.Split(strings.NewReplacer("\uFEFF", "", "\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, ok := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); !ok || !mirror.IsToken(name) {
			return nil, fmt.Errorf(`line %d is not of the form "Name: value"`, i+1)
		}
		header.Set(name, strings.TrimSpace(value))
	}
	return header, nil
}

// HeaderTransport adds headers to each request. It loads them on first use, and again when the server
// answers 401, so that a file or a command can renew a token.
type HeaderTransport struct {
	Base http.RoundTripper
	Load func(context.Context) (http.Header, error)

	mu     sync.Mutex
	header http.Header
	loads  int
}

// current returns the headers and their generation. It loads new ones if the generation stale is the latest.
func (t *HeaderTransport) current(ctx context.Context, stale int) (http.Header, int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.loads == stale {
		header, err := t.Load(ctx)
		if err != nil {
			return nil, 0, err
		}
		t.header = header
		t.loads++
	}
	return t.header, t.loads, nil
}

// RoundTrip implements http.RoundTripper.
func (t *HeaderTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	header, generation, err := t.current(request.Context(), 0)
	if err != nil {
		return nil, err
	}
	response, err := SendWith(t.Base, request, header)
	if err != nil || response.StatusCode != http.StatusUnauthorized {
		return response, err
	}
	fresh, _, err := t.current(request.Context(), generation)
	if err == nil && maps.EqualFunc(header, fresh, slices.Equal) {
		return response, nil
	}
	response.Body.Close()
	if err != nil {
		return nil, err
	}
	return SendWith(t.Base, request, fresh)
}

// SendWith sends a copy of a request, with more headers. The original can be sent again.
func SendWith(base http.RoundTripper, request *http.Request, header http.Header) (_ *http.Response, err error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, header)
	if host := header.Get("Host"); host != "" {
		request.Host = host
	}
	if request.GetBody != nil {
		var body io.ReadCloser
		if body, err = request.GetBody(); err != nil {
			return nil, err
		}
		request.Body = body
	}
	return base.RoundTrip(request)
}
