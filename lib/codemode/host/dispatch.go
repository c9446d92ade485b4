package host

import (
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"ockit/lib/codemode"
	"ockit/lib/jsonrpc"
)

// maxDelay is the longest timer, as in browsers.
const maxDelay = (1<<31 - 1) * time.Millisecond

// arguments are those of a request. One that is missing is null.
type arguments []jsonrpc.Raw

func (a arguments) at(i int) jsonrpc.Raw {
	if i >= len(a) {
		return jsonrpc.Raw("null")
	}
	return a[i]
}

func (a arguments) text(i int) string { return jsonrpc.Text(a.at(i)) }

// dispatch starts the requests that are new. If the run may not make one of them, it fails before any.
func (r *run) dispatch() {
	fresh := slices.DeleteFunc(r.step.PendingRequests, func(request codemode.Request) bool {
		return slices.ContainsFunc(r.out, func(old codemode.Request) bool { return old.ID == request.ID })
	})
	if r.restartSafe && slices.ContainsFunc(fresh, hasEffects) {
		r.fail(errNotReplaySafe)
		return
	}
	now := time.Now()
	for _, request := range fresh {
		r.out = append(r.out, codemode.Request{ID: request.ID, Method: request.Method})
		args := arguments(slices.Collect(jsonrpc.Elements(request.Args)))
		reply := func(value jsonrpc.Raw, err error) { r.inbox.put(request.ID, value, err) }
		switch request.Method {
		case "sleep":
			r.addTimer(request.ID, now, args.at(0))
			continue
		case "callValue":
			r.host.spawn(func() { reply(r.host.callCommand(r.ctx, args.text(0), args.at(1))) })
		case "namespace":
			r.host.callNamespace(r.ctx, args.at(1), slices.Collect(jsonrpc.Elements(args.at(2))), reply)
		case "search":
			r.host.spawn(func() { reply(r.host.search(r.ctx, args.at(0), args.at(1), r.inbox.warn)) })
		default:
			reply(r.host.answer(request.Method, args))
		}
		r.dispatched = true
	}
}

func hasEffects(request codemode.Request) bool {
	return request.Method == "callValue" || request.Method == "namespace" || strings.HasPrefix(request.Method, "result")
}

// addTimer keeps timers that are due together in the order of their making. As in Node, none is shorter than 1 ms.
func (r *run) addTimer(id string, now time.Time, delay jsonrpc.Raw) {
	ms, _ := strconv.ParseFloat(string(delay), 64)
	due := now.Add(time.Duration(min(max(ms, 1)*float64(time.Millisecond), float64(maxDelay))))
	i := sort.Search(len(r.timers), func(i int) bool { return r.timers[i].due.After(due) })
	r.timers = slices.Insert(r.timers, i, timer{id, due})
}

// answer serves the requests that wait for nobody.
func (h *Host) answer(method string, args arguments) (jsonrpc.Raw, error) {
	switch method {
	case "yield":
		return jsonrpc.Set(jsonrpc.Raw(`{"status":"yielded"}`), args.at(0), "reason"), nil
	case "describe":
		return h.describe(args.text(0), args.text(1) == "declaration")
	case "skillsList":
		return jsonrpc.Encode(h.skills), nil
	case "skillsRead":
		return h.readSkill(args.text(0))
	case "resultSave":
		ref, err := h.results.save(args.at(0))
		return jsonrpc.Encode(ref), err
	case "resultLoad":
		return h.results.load(args.text(0))
	case "resultDelete":
		return jsonrpc.Raw("true"), h.results.delete(args.text(0))
	}
	return nil, invalidInput("unsupported code mode bridge method %q", method)
}
