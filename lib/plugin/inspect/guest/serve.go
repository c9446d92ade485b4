package guest

import (
	"runtime/debug"
	"strings"
	"time"

	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/schema"
	"ockit/lib/plugin/sdk"
	"ockit/lib/quickjs"
	"ockit/lib/sandbox"
)

// A child runs jobs. Its parent gives it a second one only for another plugin of the same package.
type child struct {
	conn    sandbox.Conn
	lost    error              // the connection's
	modules map[string]*module // by every path that led to one
	scopes  map[string]scope   // by folder

	vm            *quickjs.VM
	fresh         *quickjs.Image
	start, finish quickjs.Value

	// Of the job in hand:
	job    *Job
	host   *sdk.Table
	result *Result
	broken *plugin.Failure            // why the entry cannot be linked
	raised map[string]*plugin.Failure // what imports have thrown, by message
}

// Serve runs jobs until the connection ends.
func Serve(conn sandbox.Conn) error {
	debug.SetGCPercent(300) // nearly all garbage is esbuild's, and short-lived
	c := &child{conn: conn, modules: map[string]*module{}, scopes: map[string]scope{}}
	if err := c.boot(); err != nil {
		return err
	}
	for c.lost == nil {
		c.job, c.host, c.result = &Job{}, sdk.Embedded(), &Result{}
		c.broken, c.raised = nil, map[string]*plugin.Failure{}
		if err := conn.Receive(c.job); err != nil {
			return err
		}
		c.inspect()
		if err := conn.Send(Message{Result: c.result}); err != nil {
			return err
		}
		c.vm.Restore(c.fresh)
	}
	return c.lost
}

func (c *child) ask(question Message) (answer Answer) {
	if c.lost == nil {
		c.lost = c.conn.Send(question)
	}
	if c.lost == nil {
		c.lost = c.conn.Receive(&answer)
	}
	if c.lost != nil {
		answer.Error = Missing
	}
	return answer
}

func (c *child) add(f *finding.Finding) { c.result.Findings = append(c.result.Findings, *f) }

func (c *child) inspect() {
	job := c.job
	c.vm.SetDeadline(time.Now().Add(job.timeout()))
	if job.Host != "" {
		c.host = sdk.Parse(job.Host)
	}
	refused, unconfigured := c.configure()
	if !job.Bundled {
		c.broken = c.link(job.Entry)
	}
	out := &c.result.Outcome
	out.Failure = c.evaluate(unconfigured)
	for _, earlier := range []*plugin.Failure{c.broken, refused} {
		if earlier == nil {
			continue
		}
		if out.Failure != nil && out.Failure.Finding.Severity == finding.Error && out.Failure.Finding.Code != finding.LoadError.Code {
			c.add(&out.Failure.Finding) // any other may only follow from the earlier one
		}
		out.Failure = earlier
	}
	if !job.Bundled {
		c.survey()
	}
}

// configure checks the schemas and the plugin's configuration, and fills in its defaults.
func (c *child) configure() (refused *plugin.Failure, unconfigured bool) {
	job := c.job
	for _, channel := range job.ChannelSchemas {
		if _, err := schema.Compile(channel.Text); err != nil {
			c.add(finding.BadChannelConfig.At(channel.Site, "the channel's schema is not valid: %v", err).As(finding.Error).Fixed("correct the schema"))
		}
	}
	site := job.ConfigSchema.Site
	s, err := schema.Compile(job.ConfigSchema.Text)
	if err != nil {
		f := finding.BadConfigSchema.At(site, "configSchema is not valid: %v", err)
		return &plugin.Failure{Finding: *f, Error: "invalid config: invalid schema: " + err.Error()}, true
	}
	filled, faults, err := s.Apply(job.PluginConfig)
	if err != nil {
		return job.Lost(err), true
	}
	job.PluginConfig = filled
	for _, pattern := range s.Unchecked {
		c.add(finding.Unknowable.At(site, "the configuration was not checked against the pattern %s", pattern))
	}
	switch reasons := strings.Join(faults, ", "); {
	case reasons == "":
		return nil, false
	case len(job.Config) == 0:
		c.add(finding.NeedsConfig.At(site, "OpenClaw refuses the plugin with no configuration: %s", reasons).Fixed("set plugins.entries.%s.config", job.ID))
		return nil, true
	default:
		f := finding.BadConfig.At(site, "invalid config: %s", reasons).Fixed("correct plugins.entries.%s.config", job.ID)
		return &plugin.Failure{Finding: *f}, true
	}
}
