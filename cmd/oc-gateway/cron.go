package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"ockit/lib/cli"
	"ockit/lib/cron"
	"ockit/lib/gateway"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// runPoll is how often "cron run" looks for the record of its run.
const runPoll = 100 * time.Millisecond

type cronCmd struct {
	List    cronListCmd    `cmd:"" default:"withargs" help:"Show the jobs."`
	Add     cronAddCmd     `cmd:"" help:"Schedule a message for the agent, and print the job's id."`
	Run     cronRunCmd     `cmd:"" help:"Run a job now, and print its reply."`
	Runs    cronRunsCmd    `cmd:"" help:"Show the records of past runs."`
	Enable  cronEnableCmd  `cmd:"" help:"Put a job back on its schedule."`
	Disable cronDisableCmd `cmd:"" help:"Keep a job, and stop running it."`
	Remove  cronRemoveCmd  `cmd:"" help:"Delete a job."`
}

func (*cronCmd) Help() string {
	return `A job is named by its name, its id, or the start of its id.

Examples:

    oc-gateway cron add brief "Sum up yesterday's notes." --cron "0 7 * * 1-5" --tz Europe/Berlin
    oc-gateway cron add tea "Remind me of the tea." --at 20m --session main
    oc-gateway cron run brief
    oc-gateway cron runs brief`
}

type cronListCmd struct{ listFlags }

func (c *cronListCmd) Run() error {
	all := func(r *operator) ([]*cron.Job, error) { return r.jobs("") }
	return showList(c.listFlags, all, "no job is scheduled", printJobs)
}

func printJobs(jobs []*cron.Job) error {
	var rows [][]cli.Cell
	for _, job := range jobs {
		next := localTime(job.State.NextRunAtMs)
		if job.State.RunningAtMs != 0 {
			next = "running"
		} else if !*job.Enabled {
			next = "disabled"
		}
		rows = append(rows, []cli.Cell{
			{Text: job.ID, Color: cli.Dim}, {Text: cli.Printable(job.Name)}, {Text: cli.Printable(job.Schedule.String())},
			{Text: next}, runStatus(job.State.LastRunStatus),
		})
	}
	return printTable([]string{"ID", "NAME", "SCHEDULE", "NEXT", "LAST"}, rows)
}

func localTime(ms int64) string { return time.UnixMilli(ms).Format(time.RFC3339) }

func runStatus(status cron.Status) cli.Cell {
	colors := map[cron.Status]cli.Color{cron.OK: cli.Green, cron.Failed: cli.Red, cron.Skipped: cli.Yellow}
	return cli.Cell{Text: cmp.Or(string(status), "-"), Color: colors[status]}
}

// jobs returns all that mention a text. It pages by name, since runs do not change that order.
func (r *operator) jobs(text string) (jobs []*cron.Job, err error) {
	query := cron.JobQuery{IncludeDisabled: true, Query: text, SortBy: "name", Window: cron.Window{Limit: cron.MaxPage}}
	for {
		var page cron.JobPage
		if err := r.ask("cron.list", query, &page); err != nil {
			return nil, err
		}
		if jobs = append(jobs, page.Jobs...); page.NextOffset == nil {
			return jobs, nil
		}
		query.Offset = *page.NextOffset
	}
}

// findJob returns the id of the job that a person means, or the word itself if there is none.
func (r *operator) findJob(word string) (cron.Ref, error) {
	if word == "" {
		return cron.Ref{}, nil
	}
	jobs, err := r.jobs(word)
	var named, begun []string
	for _, job := range jobs {
		if job.Name == word {
			named = append(named, job.ID)
		} else if len(word) >= 4 && strings.HasPrefix(job.ID, word) {
			begun = append(begun, job.ID)
		}
	}
	if named == nil {
		named = begun
	}
	if len(named) > 1 {
		return cron.Ref{}, fmt.Errorf("%q could be any of %s", word, strings.Join(named, ", "))
	}
	return cron.Ref{ID: append(named, word)[0]}, err
}

type cronAddCmd struct {
	Name    string `arg:"" help:"What to call the job."`
	Message string `arg:"" help:"What the agent is told."`

	At    string `group:"Schedule" xor:"when" required:"" placeholder:"TIME" help:"Run once, after 20m or at 2027-03-01T09:00."`
	Every string `group:"Schedule" xor:"when" required:"" placeholder:"LENGTH" help:"Run at an interval, such as 90s, 1h30m or 2d."`
	Cron  string `group:"Schedule" xor:"when" required:"" placeholder:"EXPR" help:"Run as a cron expression says."`
	TZ    string `group:"Schedule" placeholder:"ZONE" help:"The time zone of --at or --cron. The default is the local one."`

	Session string      `placeholder:"KEY" help:"The session of the turns. The default is a new one for each."`
	Agent   string      `placeholder:"ID" help:"The agent, if not the default one."`
	Model   string      `placeholder:"PROVIDER/MODEL" help:"The model, if not the agent's."`
	Tools   []string    `placeholder:"NAME" help:"The only tools of the turns."`
	Gateway clientFlags `embed:""`
}

func (c *cronAddCmd) Run() error {
	schedule, err := c.schedule()
	if err != nil {
		return cli.Usagef("%v", err)
	}
	spec := cron.Spec{
		Name: c.Name, AgentID: c.Agent, Schedule: schedule, SessionTarget: cron.Isolated, WakeMode: cron.WakeNow,
		Payload: cron.Payload{Kind: cron.AgentTurn, Message: c.Message, Model: c.Model, ToolsAllow: c.Tools},
	}
	if c.Session != "" {
		spec.SessionTarget = cron.InSession + c.Session
	}
	return c.Gateway.use(func(r *operator) error {
		var job cron.Job
		var summary cron.Summary
		if err := cmp.Or(r.ask("cron.status", struct{}{}, &summary), r.ask("cron.add", spec, &job)); job.ID == "" {
			return err
		}
		if summary.Enabled {
			log.Printf("its first run is at %s", localTime(job.State.NextRunAtMs))
		} else {
			log.Print("it will not run by itself, because cron.enabled is false or OPENCLAW_SKIP_CRON is set")
		}
		_, err := fmt.Println(job.ID)
		return err
	})
}

func (c *cronAddCmd) schedule() (cron.Schedule, error) {
	switch {
	case c.Every != "" && c.TZ != "":
		return cron.Schedule{}, errors.New("--every has no time zone")
	case c.Every != "":
		interval, err := cron.ParseDuration(c.Every)
		return cron.Schedule{Kind: cron.Every, EveryMs: interval.Milliseconds()}, err
	case c.At == "":
		return cron.Schedule{Kind: cron.Cron, Expr: c.Cron, TZ: c.TZ}, nil
	}
	if delay, err := cron.ParseDuration(strings.TrimPrefix(c.At, "+")); err == nil {
		return cron.Once(time.Now().Add(delay)), nil
	}
	zone, err := cron.Zone(c.TZ)
	if err != nil {
		return cron.Schedule{}, err
	}
	at, err := cron.ParseTime(c.At, zone)
	return cron.Once(at), err
}

// jobFlags pick one job.
type jobFlags struct {
	Job     string      `arg:"" help:"Its name or id."`
	Gateway clientFlags `embed:""`
}

func (f *jobFlags) use(work func(*operator, cron.Ref) error) error {
	return f.Gateway.use(func(r *operator) error {
		ref, err := r.findJob(f.Job)
		if err != nil {
			return err
		}
		return work(r, ref)
	})
}

func (f *jobFlags) change(method string, patch jsonrpc.Raw) error {
	return f.use(func(r *operator, ref cron.Ref) error {
		return r.ask(method, gateway.JobParams{Ref: ref, Patch: patch}, &struct{}{})
	})
}

type (
	cronEnableCmd  struct{ jobFlags }
	cronDisableCmd struct{ jobFlags }
	cronRemoveCmd  struct{ jobFlags }
	cronRunCmd     struct{ jobFlags }
)

func (c *cronEnableCmd) Run() error { return c.change("cron.update", jsonrpc.Raw(`{"enabled":true}`)) }
func (c *cronDisableCmd) Run() error {
	return c.change("cron.update", jsonrpc.Raw(`{"enabled":false}`))
}
func (c *cronRemoveCmd) Run() error { return c.change("cron.remove", nil) }

func (c *cronRunCmd) Run() error {
	return c.use(func(r *operator, ref cron.Ref) error {
		var started cron.Started
		if err := r.ask("cron.run", ref, &started); err != nil {
			return err
		} else if !started.Enqueued {
			return fmt.Errorf("the job was not started: %s", cli.Printable(started.Reason))
		}
		var page cron.RunPage
		for len(page.Entries) == 0 {
			time.Sleep(runPoll)
			if err := r.ask("cron.runs", cron.RunQuery{Ref: ref, RunID: started.RunID, Window: cron.Window{Limit: 1}}, &page); err != nil {
				return err
			}
		}
		record := page.Entries[0]
		for line := range strings.Lines(record.Summary) {
			fmt.Println(cli.Printable(strings.TrimRight(line, "\r\n")))
		}
		if problem := cmp.Or(record.Error, record.DeliveryError); problem != "" {
			return errors.New(cli.Printable(problem))
		}
		return nil
	})
}

type cronRunsCmd struct {
	Job   string `arg:"" optional:"" help:"Its name or id. The default is every job."`
	Limit int    `default:"20" help:"How many to show, up to 200."`
	listFlags
}

func (c *cronRunsCmd) Run() error {
	return showList(c.listFlags, c.fetch, "no run is on record", printRuns)
}

func (c *cronRunsCmd) fetch(r *operator) ([]cron.Record, error) {
	ref, err := r.findJob(c.Job)
	if err != nil {
		return nil, err
	}
	var page cron.RunPage
	err = r.ask("cron.runs", cron.RunQuery{Ref: ref, Window: cron.Window{Limit: c.Limit}}, &page)
	return page.Entries, err
}

func printRuns(records []cron.Record) error {
	var rows [][]cli.Cell
	for _, record := range records {
		text := strings.Join(strings.Fields(cmp.Or(record.Error, record.DeliveryError, record.Summary)), " ")
		rows = append(rows, []cli.Cell{
			{Text: localTime(record.RunAtMs)}, {Text: cli.Printable(record.JobName)}, runStatus(record.Status),
			{Text: fmt.Sprint(time.Duration(record.DurationMs) * time.Millisecond)}, {Text: cli.Printable(jscompat.Truncate(text, 100))},
		})
	}
	return printTable([]string{"STARTED", "JOB", "STATUS", "TOOK", "RESULT"}, rows)
}
