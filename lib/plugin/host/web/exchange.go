package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"ockit/lib/plugin/host"
)

const (
	// maxRequests and partSize bound the memory that callers without a token can take.
	maxRequests = 256
	partSize    = 256 << 10
	// partTimeout is how long a client may take to send or read one part of a body.
	partTimeout = 30 * time.Second
)

var errOver = errors.New("the request is over")

// Request is the first argument of a handler. JavaScript gets it as an http.IncomingMessage.
type Request struct {
	Method        string      `json:"method"`
	URL           string      `json:"url"`
	Headers       http.Header `json:"headers"`
	RemoteAddress string      `json:"remoteAddress"`
	Encrypted     bool        `json:"encrypted"`
	Body          []byte      `json:"body"`
	// More is there if Body may be only the start. It returns the next part, and an empty one at the end.
	More host.Callback `json:"more,omitzero"`
}

// response is the second argument. JavaScript gets it as an http.ServerResponse.
type response struct {
	Send   host.Callback `json:"send"` // takes a Part
	Closed host.Signal   `json:"closed"`
}

// Part is a piece of a response. Only the status and the headers of the first count.
type Part struct {
	Status  int         `json:"status,omitzero"`
	Headers http.Header `json:"headers,omitzero"`
	Body    []byte      `json:"body,omitzero"`
	End     bool        `json:"end,omitzero"`
	// Abort gives up the response: the client gets an error, or a broken connection.
	Abort bool `json:"abort,omitzero"`
}

// exchange is one request and its response. The plugin's callbacks use them until open ends.
type exchange struct {
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	open    context.Context
	shut    context.CancelFunc
	ended   chan struct{} // closed with the last Part
	settle  func()        // tells a drain not to wait for the rest of the response

	reading sync.Mutex
	writing sync.Mutex
	started bool
}

// ServeHTTP asks each route in turn, until one does not return false.
func (f Found) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case f.table.serving <- struct{}{}:
		defer func() { <-f.table.serving }()
	default:
		refuse(w, http.StatusServiceUnavailable)
		return
	}
	end, ok := f.table.reserve()
	if !ok {
		refuse(w, http.StatusServiceUnavailable)
		return
	}
	open, shut := context.WithCancel(r.Context())
	x := &exchange{w: w, r: r, control: http.NewResponseController(w), open: open, shut: shut, ended: make(chan struct{}), settle: sync.OnceFunc(end)}
	defer x.settle()
	status := f.answer(x)
	shut()
	if started := x.close(); status != 0 && started {
		panic(http.ErrAbortHandler) // so that the client does not take half a response for a whole one
	} else if status != 0 {
		refuse(w, status)
	}
}

// answer returns zero once a plugin has ended the response, and otherwise the status of the failure.
func (f Found) answer(x *exchange) int {
	request, err := x.request(f.NeedsToken())
	if err != nil {
		return http.StatusBadRequest
	}
	for _, route := range f.Routes {
		switch handled, err := f.table.ask(route, x, request); {
		case x.r.Context().Err() != nil:
			return http.StatusServiceUnavailable
		case errors.Is(err, host.ErrUnavailable):
			return http.StatusServiceUnavailable
		case err != nil:
			log.Printf("plugin %s: route %s: %v", route.Plugin.ID, route.Path, err)
			return http.StatusInternalServerError
		case handled:
			return 0
		}
	}
	return http.StatusNotFound
}

// ask calls one handler, and waits for the end of its response. A handler may end that first and work on,
// or return first and respond later.
func (t *Routes) ask(route *Route, x *exchange, request Request) (handled bool, err error) {
	end, ok := t.reserve()
	if !ok {
		return false, host.ErrUnavailable
	}
	work, abandon := context.WithCancel(context.WithoutCancel(x.open))
	failed := make(chan error, 1) // nil for a handler that declines
	go func() {
		defer abandon()
		reply := response{host.Callback{Run: host.Void(x.send), Until: x.open}, host.Signal{Until: x.open}}
		result, err := route.handler.Call(work, host.Adapted{Name: "request", Value: request}, host.Adapted{Name: "response", Value: reply})
		if end(); err != nil && x.isEnded() {
			log.Printf("plugin %s: route %s, after its response: %v", route.Plugin.ID, route.Path, err)
		} else if err != nil || result.JSON.Kind() == 'f' {
			failed <- err
			return
		}
		if err == nil {
			select {
			case <-result.Life().Done():
				failed <- host.ErrUnavailable
			case <-x.open.Done():
			}
		}
	}()
	select {
	case <-x.ended:
	case err = <-failed:
	case <-x.open.Done():
		if !x.isEnded() {
			abandon()
		}
		err = errors.New("it gave up its response")
	}
	if x.isEnded() {
		return true, nil
	}
	return false, err
}

func (x *exchange) isEnded() bool {
	select {
	case <-x.ended:
		return true
	default:
		return false
	}
}

// request reads the start of the body. The credentials that the gateway has checked are not the plugin's to see.
func (x *exchange) request(authenticated bool) (request Request, err error) {
	r := x.r
	request = Request{Method: r.Method, URL: r.URL.RequestURI(), Headers: r.Header.Clone(), Encrypted: r.TLS != nil}
	request.RemoteAddress, _, _ = net.SplitHostPort(r.RemoteAddr) // the server wrote it
	request.Headers.Set("Host", r.Host)
	if authenticated {
		request.Headers.Del("Authorization")
	}
	if request.Body, err = x.read(); len(request.Body) == partSize {
		_ = x.control.EnableFullDuplex() // a plugin may answer while it reads; HTTP/2 always can
		request.More = host.Callback{Until: x.open, Run: func(context.Context, host.Args) (any, error) { return x.read() }}
	}
	return request, err
}

func (x *exchange) read() ([]byte, error) {
	x.reading.Lock()
	defer x.reading.Unlock()
	if x.open.Err() != nil {
		return nil, errOver
	} else if x.r.ContentLength == 0 {
		return nil, nil
	}
	_ = x.control.SetReadDeadline(time.Now().Add(partTimeout)) // every connection of ours has deadlines
	part, err := io.ReadAll(io.LimitReader(x.r.Body, partSize))
	if err == nil {
		_ = x.control.SetReadDeadline(time.Time{})
	}
	return part, err
}

func (x *exchange) send(args host.Args) error {
	var part Part
	if err := args.Decode(&part); err != nil {
		return err
	}
	x.writing.Lock()
	defer x.writing.Unlock()
	if x.open.Err() != nil || x.isEnded() {
		return errOver
	}
	if part.Abort {
		x.shut()
		return nil
	}
	_ = x.control.SetWriteDeadline(time.Now().Add(partTimeout))
	if !x.started {
		if err := x.start(part); err != nil {
			return err
		}
	}
	if _, err := x.w.Write(part.Body); err != nil && !errors.Is(err, http.ErrBodyNotAllowed) {
		return err
	}
	if part.End {
		close(x.ended)
		return nil
	}
	if err := x.control.Flush(); err != nil {
		return err
	}
	return x.control.SetWriteDeadline(time.Time{}) // a stream may rest for as long as it likes
}

func (x *exchange) start(first Part) error {
	if first.Status == 0 {
		first.Status = http.StatusOK
	} else if first.Status < 200 || first.Status > 999 {
		return fmt.Errorf("the status %d is not from 200 to 999", first.Status)
	}
	header := x.w.Header()
	header["Content-Type"] = nil // as in Node, none is guessed: a guess could make a page of a caller's text
	for name, values := range first.Headers {
		if name = http.CanonicalHeaderKey(name); !slices.Contains([]string{"Connection", "Keep-Alive", "Transfer-Encoding"}, name) {
			header[name] = values
		}
	}
	if header.Get("X-Content-Type-Options") == "" {
		header.Set("X-Content-Type-Options", "nosniff")
	}
	if strings.HasPrefix(header.Get("Content-Type"), "text/event-stream") {
		x.settle() // it would hold up every drain
	}
	x.started = true
	x.w.WriteHeader(first.Status)
	return nil
}

// close waits for the callbacks under way, once open has ended, and reports whether a response has begun.
func (x *exchange) close() (started bool) {
	if !x.reading.TryLock() {
		_ = x.control.SetReadDeadline(time.Now()) // the client may be holding back its body
		x.reading.Lock()
	}
	defer x.reading.Unlock()
	x.writing.Lock()
	defer x.writing.Unlock()
	return x.started
}
