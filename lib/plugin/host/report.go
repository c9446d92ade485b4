package host

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/plugin"
	"ockit/lib/plugin/protocol"
	"ockit/lib/safefs"
)

// maxRegistrations bounds the work of the rules, some of which compare each registration with all before it.
const maxRegistrations = 5000

// A report is what one run of a plugin registered. It does not change.
type report struct {
	protocol.Report `json:",inline"`
	// Resident says that the plugin must run even while nobody calls it.
	Resident bool `json:"resident,omitzero"`
	// Stamps tell whether the plugin's files have changed since, by path.
	Stamps map[string]string `json:"stamps"`
	Digest string            `json:"digest"`

	indexing sync.Once
	places   map[string]string // by handle
	handles  map[string]string // by place
}

func newReport(p *Plugin, result jsonrpc.Raw, resident bool) (*report, error) {
	r := &report{Resident: resident, Stamps: map[string]string{}}
	if err := jscompat.Parse(result, &r.Report); err != nil {
		return nil, fmt.Errorf("its answer to register is malformed: %w", err)
	}
	if len(r.Registrations) > maxRegistrations {
		return nil, fmt.Errorf("it makes more than %d registrations", maxRegistrations)
	}
	for _, file := range append(r.Files, p.setup.Source, plugin.ManifestName, "package.json") {
		path := safefs.Abs(p.Root, file)
		r.Stamps[filepath.Clean(path)] = stamp(path)
	}
	r.Files = nil
	r.Digest = jscompat.Hash(jsonrpc.Encode(r))
	return r, nil
}

// outcome returns the report as the rules take it.
func (r *report) outcome() *plugin.Outcome {
	out := &plugin.Outcome{Definition: plugin.Describe(r.Definition), Records: make([]plugin.Record, len(r.Registrations))}
	for i, call := range r.Registrations {
		out.Records[i].Method = call.Method
		for _, arg := range call.Args {
			out.Records[i].Args = append(out.Records[i].Args, plugin.Describe(arg))
		}
	}
	return out
}

// translate returns the handle in r of a function that had another in an earlier report. Handles mean
// nothing outside their run, so the function is known by its place.
func (r *report) translate(earlier *report, handle string) (string, bool) {
	if r == earlier {
		return handle, true
	}
	earlier.indexing.Do(earlier.index)
	r.indexing.Do(r.index)
	handle, ok := r.handles[earlier.places[handle]]
	return handle, ok
}

// index gives each function a place such as "on before_tool_call #1/1".
func (r *report) index() {
	r.places, r.handles = map[string]string{}, map[string]string{}
	seen := map[string]int{}
	for _, call := range r.Registrations {
		name := nameOf(call)
		seen[name]++
		for i, arg := range call.Args {
			r.walk(fmt.Sprintf("%s #%d/%d", name, seen[name], i), arg)
		}
	}
}

func nameOf(call protocol.Registration) string {
	words := []string{call.Method}
	for _, arg := range call.Args {
		field := func(key string) string { return jsonrpc.Text(jsonrpc.Get(arg, key)) }
		words = append(words, cmp.Or(jsonrpc.Text(arg), field("name"), field("id"), field("path"), field("command")))
	}
	return strings.Join(words, " ")
}

func (r *report) walk(place string, plain jsonrpc.Raw) {
	if !hasHandle(plain) {
		return
	}
	for key, field := range jsonrpc.Members(plain) {
		if key == protocol.HandleKey {
			r.places[jsonrpc.Text(field)], r.handles[place] = place, jsonrpc.Text(field)
		}
		r.walk(place+"/"+key, field)
	}
	i := 0
	for item := range jsonrpc.Elements(plain) {
		r.walk(place+"/"+strconv.Itoa(i), item)
		i++
	}
}
