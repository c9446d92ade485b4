package guest

import (
	"fmt"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/quickjs"
)

// A run is the report of js/main.js.
type run struct {
	Definition plugin.Value    `json:"definition"`
	Records    []plugin.Record `json:"records"`
	Stops      []stop          `json:"stops"`
	Gaps       []gap           `json:"gaps"`
	InertCalls []string        `json:"inertCalls"`
}

// A stop is a way in which an attempt to load and register has ended badly.
type stop struct {
	Kind    string       `json:"kind"` // "threw", "lacks", or how the recorder ended
	Phase   string       `json:"phase"`
	After   int          `json:"after"`
	Site    finding.Site `json:"site"`
	Name    string       `json:"name"` // of the error, or of the method that api lacks
	Message string       `json:"message"`
	Suspect string       `json:"suspect"` // the inert value that the plugin used last
}

// A gap is a sign that inert code hides registrations. Its cause ends with the name of that code.
type gap struct {
	Cause string       `json:"cause"`
	Site  finding.Site `json:"site"`
}

// evaluate runs the entry, fills in the result, and returns what stopped the plugin.
func (c *child) evaluate(unconfigured bool) *plugin.Failure {
	r, err := c.run()
	switch {
	case c.vm.OutOfMemory():
		return c.job.OutOfMemory()
	case c.vm.Expired():
		return c.job.TimedOut()
	case err != nil:
		return c.job.Lost(c.explain(err))
	}
	c.result.Outcome = plugin.Outcome{Definition: r.Definition, Records: r.Records}
	c.result.InertCalls = r.InertCalls
	for _, g := range r.Gaps {
		c.add(finding.Unknowable.At(g.Site, "%s, which is not run, so registrations may be missing", g.Cause))
	}
	for _, call := range r.InertCalls {
		if strings.HasPrefix(call, "api.runtime.state.open") && !c.job.Bundled {
			c.add(finding.NeedsGrant.At(c.job.site(), "%s throws unless the plugin is installed from its official source", call).Fixed("use `openclaw plugins install`, not plugins.load.paths"))
		}
	}
	var first *plugin.Failure
	for _, s := range r.Stops {
		failure := c.judge(s, unconfigured)
		if failure.After = s.After; first == nil {
			first = failure
		} else if s.Kind != "threw" {
			c.add(&failure.Finding)
		}
	}
	return first
}

func (c *child) run() (r run, err error) {
	job, err := c.value(struct {
		*Job    `json:",inline"`
		Methods []string `json:"methods"`
		Release string   `json:"release"`
	}{c.job, c.host.Methods(), c.host.Version()})
	if err != nil {
		return r, err
	}
	if _, err := c.vm.Call(c.start, job); err != nil {
		return r, err
	}
	if err := c.vm.RunJobs(); err != nil {
		return r, err
	}
	var report quickjs.Value
	if report, err = c.vm.Call(c.finish); err != nil {
		return r, err
	}
	text, err := c.vm.Text(report)
	if err != nil {
		return r, err
	}
	return r, jscompat.Parse([]byte(text), &r)
}

// judge decides whose fault a stop is.
func (c *child) judge(s stop, unconfigured bool) *plugin.Failure {
	failure := &plugin.Failure{Phase: s.Phase}
	thrown := s.Message
	if s.Name != "" {
		thrown = s.Name + ": " + s.Message
	}
	var f *finding.Finding
	switch raised := c.raised[s.Message]; {
	case raised != nil:
		*failure = *raised
		failure.Phase = s.Phase
		return failure
	case s.Kind == "missing":
		f, failure.Phase = finding.MissingRegister.At(s.Site, "plugin export missing register/activate"), ""
	case s.Kind == "async":
		f, failure.Error = finding.AsyncRegister.At(s.Site, "register returns a promise"), "Error: plugin register must be synchronous"
	case s.Kind == "lacks":
		f, failure.Error = plugin.RemovedMethod(s.Name, s.Site), fmt.Sprintf("TypeError: api.%s is not a function", s.Name)
	case s.Kind == "unknown":
		f = finding.Unknowable.At(s.Site, "the entry comes from an import that is not run")
	case s.Suspect != "":
		f = finding.Unknowable.At(s.Site, "%s, after a use of %s, which is not run", thrown, s.Suspect)
	case unconfigured:
		f = finding.Unknowable.At(s.Site, "%s, for want of a valid configuration", thrown).Fixed("inspect it with --config")
	default:
		f = finding.LoadError.At(s.Site, "%s", thrown)
	}
	failure.Finding, failure.Unproven = *f, f.Severity == finding.Undetermined
	return failure
}
