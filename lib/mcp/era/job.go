package era

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// parkLimit is how long a call waits for its client to come back with input.
const parkLimit = 10 * time.Minute

// A legacy server asks its client for input in the middle of a call. A modern client instead gets an
// input_required result, and repeats its request with the answer and a requestState. A job is the legacy
// call, parked between the two.
type job struct {
	state    string
	withdraw func()
	response chan *jsonrpc.Message
	inbox    chan *question

	// Guarded by the session's lock.
	request *jsonrpc.Message // the client's latest
	waiting *question        // not nil while parked
	expiry  *time.Timer
}

// question is a request from the server. It does not say which call it serves, and a wrong guess would show
// it to another client. But the call that asked cannot end, so the others drop out as they do.
type question struct {
	*jsonrpc.Message
	suspects []*job
	answer   chan any // a result, or an error
}

const inputKey = "input"

// call serves a request that the server has to answer.
func (s *session) call(ctx context.Context, request *jsonrpc.Message) (*jsonrpc.Message, error) {
	if mcp.Meta(request, mcp.MetaLogLevel) != nil && s.Offers("logging") {
		s.verbose.Do(func() { _, _ = s.Call(ctx, mcp.MethodSetLevel, jsonrpc.Raw(`{"level":"debug"}`)) })
	}
	if !slices.Contains([]string{mcp.MethodCallTool, mcp.MethodGetPrompt, mcp.MethodReadResource}, request.Method) {
		return s.Forward(ctx, legacyForm(request), s.emit)
	}
	state := jsonrpc.Text(jsonrpc.Get(request.Params, "requestState"))
	if state == "" {
		return s.await(ctx, s.start(request))
	}
	j, q := s.unpark(state, request)
	if j == nil {
		return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "the requestState is unknown or has expired")
	}
	answer := jsonrpc.Get(request.Params, "inputResponses", inputKey)
	if answer == nil {
		return s.park(j, q), nil
	}
	q.answer <- answer
	return s.await(ctx, j)
}

func (s *session) start(request *jsonrpc.Message) *job {
	j := &job{state: rand.Text(), request: request, response: make(chan *jsonrpc.Message, 1), inbox: make(chan *question, 64)}
	s.mu.Lock()
	s.jobs[j.state] = j
	s.mu.Unlock()
	j.withdraw = s.Begin(legacyForm(request), func(m *jsonrpc.Message) {
		if m.IsResponse() {
			j.response <- m
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if token := mcp.Meta(j.request, "progressToken"); token != nil && j.waiting == nil {
			s.emit(m.With(token, "params", "progressToken"))
		}
	})
	return j
}

// await returns the job's response, or else input_required with its next question.
func (s *session) await(ctx context.Context, j *job) (*jsonrpc.Message, error) {
	for {
		select {
		case response := <-j.response:
			s.finish(j, false)
			return response, nil
		case <-ctx.Done():
			s.finish(j, true)
			return nil, context.Cause(ctx)
		case q := <-j.inbox:
			if capability, _, _ := strings.Cut(q.Method, "/"); mayAsk(j.request, capability) {
				return s.park(j, q), nil
			}
			q.answer <- mcp.NotFound()
		}
	}
}

func (s *session) park(j *job, q *question) *jsonrpc.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	j.waiting = q
	j.expiry = time.AfterFunc(parkLimit, func() {
		if j, q := s.unpark(j.state, nil); j != nil {
			q.answer <- jsonrpc.Errorf(mcp.CodeUnavailable, "the client did not answer")
			s.finish(j, true)
		}
	})
	ask := jsonrpc.Set(jsonrpc.Set(nil, jsonrpc.Quote(q.Method), "method"), q.Params, "params")
	result := jsonrpc.Set(jsonrpc.Raw(`{"resultType":"input_required"}`), ask, "inputRequests", inputKey)
	return jsonrpc.Response(j.request.ID, jsonrpc.Set(result, jsonrpc.Quote(j.state), "requestState"))
}

// unpark returns a parked job and its question, to one caller only.
func (s *session) unpark(state string, request *jsonrpc.Message) (*job, *question) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[state]
	if j == nil || j.waiting == nil {
		return nil, nil
	}
	q := j.waiting
	j.expiry.Stop()
	if j.waiting = nil; request != nil {
		j.request = request
	}
	return j, q
}

// finish forgets a job. One that was abandoned may be the one that asked, so its questions go unanswered.
func (s *session) finish(j *job, abandoned bool) {
	s.mu.Lock()
	delete(s.jobs, j.state)
	for _, q := range s.questions {
		if i := slices.Index(q.suspects, j); i >= 0 && abandoned {
			q.suspects = nil
		} else if i >= 0 {
			q.suspects = slices.Delete(q.suspects, i, i+1)
		}
	}
	s.attribute()
	s.mu.Unlock()
	j.withdraw()
	for len(j.inbox) > 0 {
		(<-j.inbox).answer <- errNoCaller
	}
}

var errNoCaller = jsonrpc.Errorf(mcp.CodeUnavailable, "the proxy cannot tell which client this request is for")

// asked handles a request from the server.
func (s *session) asked(ctx context.Context, request *jsonrpc.Message) (any, error) {
	if request.Method == mcp.MethodPing {
		return struct{}{}, nil
	}
	q := &question{Message: request, answer: make(chan any, 1)}
	s.mu.Lock()
	q.suspects = s.suspects()
	s.questions = append(s.questions, q)
	s.attribute()
	s.mu.Unlock()
	select {
	case answer := <-q.answer:
		if err, failed := answer.(error); failed {
			return nil, err
		}
		return answer, nil
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		q.suspects = nil // the call that asked may end now, and prove nothing by it
		return nil, context.Cause(ctx)
	}
}

// suspects returns the jobs that the server may be working on: those that run, or else those that are parked.
func (s *session) suspects() []*job {
	var running, parked []*job
	for _, j := range s.jobs {
		if j.waiting == nil {
			running = append(running, j)
		} else {
			parked = append(parked, j)
		}
	}
	if running == nil {
		return parked
	}
	return running
}

// attribute hands over each question that has one suspect left, and refuses those that never will:
// when as many questions are open as one has suspects, none of those is going to end.
func (s *session) attribute() {
	open := len(s.questions)
	s.questions = slices.DeleteFunc(s.questions, func(q *question) bool {
		switch n := len(q.suspects); {
		case n == 1 && len(q.suspects[0].inbox) < cap(q.suspects[0].inbox):
			q.suspects[0].inbox <- q
		case n <= open:
			q.answer <- errNoCaller
		default:
			return false
		}
		return true
	})
}
