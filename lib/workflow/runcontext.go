package workflow

import (
	"context"
	"maps"
	"time"

	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
)

// endLinger is how long the values of an ended run stay readable for agent_end, whose handlers nothing waits for.
const endLinger = 30 * time.Second

// scratch is the values that plugins keep for one run. It is guarded by Flow.mu.
type scratch struct {
	values map[slot]jsonrpc.Raw
	ended  bool
	holds  int // the run itself, and each of its events that a subscriber has yet to handle
}

type slot struct{ plugin, namespace string }

// runValue is the argument of api.setRunContext, getRunContext and clearRunContext.
type runValue struct {
	RunID     string      `json:"runId"`
	Namespace string      `json:"namespace"`
	Value     jsonrpc.Raw `json:"value"`
	Unset     bool        `json:"unset"`

	subscriber bool // it may still write as it handles the last events of a run
}

type runOperation func(p *host.Plugin, run *scratch, v runValue) any

func runOperations() map[string]runOperation {
	return map[string]runOperation{"setRunContext": setValue, "getRunContext": getValue, "clearRunContext": clearValues}
}

func setValue(p *host.Plugin, run *scratch, v runValue) any {
	switch {
	case run == nil || run.ended && !v.subscriber || v.Namespace == "":
		return false
	case v.Unset:
		delete(run.values, slot{p.ID, v.Namespace})
	case v.Value == nil || len(v.Value) > maxValue:
		return false
	case run.values == nil:
		run.values = map[slot]jsonrpc.Raw{{p.ID, v.Namespace}: v.Value}
	default:
		run.values[slot{p.ID, v.Namespace}] = v.Value
	}
	return true
}

func getValue(p *host.Plugin, run *scratch, v runValue) any {
	if run == nil {
		return nil
	}
	return orUndefined(run.values[slot{p.ID, v.Namespace}])
}

// clearValues clears one namespace, or else all of the plugin's.
func clearValues(p *host.Plugin, run *scratch, v runValue) any {
	if run != nil {
		maps.DeleteFunc(run.values, func(s slot, _ jsonrpc.Raw) bool {
			return s.plugin == p.ID && (v.Namespace == "" || s.namespace == v.Namespace)
		})
	}
	return nil
}

func (f *Flow) operate(operation runOperation, p *host.Plugin, v runValue) any {
	f.mu.Lock()
	defer f.mu.Unlock()
	return operation(p, f.runs[v.RunID], v)
}

func (f *Flow) offerRunContext() {
	for name, operation := range runOperations() {
		f.Plugins.Serve(name, host.Method{Style: host.Blocking, Run: func(_ context.Context, p *host.Plugin, args host.Args) (any, error) {
			var v runValue
			if err := args.Decode(&v); err != nil {
				return nil, err
			}
			return f.operate(operation, p, v), nil
		}})
	}
}

// runContextOf returns the ctx of a subscriber, whose functions take (namespace, value).
func (f *Flow) runContextOf(p *host.Plugin, runID string) host.Members {
	members := host.Members{}
	for name, operation := range runOperations() {
		members[name] = host.Callback{Style: host.Blocking, Run: func(_ context.Context, args host.Args) (any, error) {
			return f.operate(operation, p, runValue{RunID: runID, Namespace: jsonrpc.Text(args.At(0).JSON), Value: args.At(1).JSON, subscriber: true}), nil
		}}
	}
	return members
}

// endRun gives up the run's own hold. The caller holds mu.
func (f *Flow) endRun(id string, run *scratch) {
	if run.ended = true; len(run.values) == 0 || !f.Hooks.Has(hooks.AgentEnd) {
		f.release(id, run)
		return
	}
	time.AfterFunc(endLinger, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.release(id, run)
	})
}

// release forgets a run's values once nothing holds them. The caller holds mu.
func (f *Flow) release(id string, run *scratch) {
	if run.holds--; run.holds == 0 && f.runs[id] == run {
		delete(f.runs, id)
	}
}
