package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"

	"ockit/lib/cli"
	"ockit/lib/gateway"
	"ockit/lib/interrupt"
	"ockit/lib/lease"
)

type leaseCmd struct {
	List    leaseListCmd    `cmd:"" default:"withargs" help:"Show the leases."`
	Create  leaseCreateCmd  `cmd:"" help:"Provision a machine, and print its lease's id."`
	Inspect leaseInspectCmd `cmd:"" help:"Ask the provider about a lease, and print it as JSON."`
	SSH     leaseSSHCmd     `cmd:"" name:"ssh" help:"Log in to a machine, accepting only its pinned host key."`
	Destroy leaseDestroyCmd `cmd:"" help:"Give a machine back."`
}

func (*leaseCmd) Help() string {
	return `A profile in cloudWorkers.profiles names a plugin's worker provider, and its settings.
An id may be cut short, and may lack its "worker:".

Examples:

    oc-gateway lease create small --key build-4711
    oc-gateway lease ssh 5f0c uname -a
    oc-gateway lease destroy 5f0c`
}

type leaseListCmd struct{ listFlags }

func (c *leaseListCmd) Run() error {
	return showList(c.listFlags, (*operator).leases, "there is no lease", printLeases)
}

func printLeases(leases []lease.Summary) error {
	colors := map[string]cli.Color{"available": cli.Green, "error": cli.Red}
	var rows [][]cli.Cell
	for _, l := range leases {
		w := l.Worker
		rows = append(rows, []cli.Cell{
			{Text: l.ID, Color: cli.Dim}, {Text: cli.Printable(w.ProfileID)}, {Text: string(w.State), Color: colors[l.Status]},
			{Text: fmt.Sprint(time.Duration(w.AgeMs/1000) * time.Second)}, {Text: cli.Printable(w.LeaseID)}, {Text: cli.Printable(w.Error)},
		})
	}
	return printTable([]string{"ID", "PROFILE", "STATE", "AGE", "MACHINE", "PROBLEM"}, rows)
}

func (r *operator) leases() ([]lease.Summary, error) {
	var list gateway.LeaseList
	err := r.ask("environments.list", struct{}{}, &list)
	return slices.DeleteFunc(list.Environments, func(l lease.Summary) bool { return l.Type != "worker" }), err
}

// requireState explains a lease that is in none of some states.
func requireState(l lease.Summary, states ...lease.State) error {
	if slices.Contains(states, l.Worker.State) {
		return nil
	}
	err := fmt.Errorf("the lease's state is %s: %s", l.Worker.State, cli.Printable(cmp.Or(l.Worker.Error, "no error is known")))
	if l.Worker.State == lease.Provisioning || l.Worker.State == lease.Destroying {
		return cli.Hint(err, `the gateway keeps trying; "oc-gateway lease" shows how it goes`)
	}
	return err
}

type leaseCreateCmd struct {
	Profile string      `arg:"" help:"A key of cloudWorkers.profiles."`
	Key     string      `help:"An idempotency key: a second create with it gives the same lease."`
	Gateway clientFlags `embed:""`
}

func (c *leaseCreateCmd) Run() error {
	return c.Gateway.use(func(r *operator) error {
		var l lease.Summary
		if err := r.ask("environments.create", gateway.LeaseParams{ProfileID: c.Profile, IdempotencyKey: cmp.Or(c.Key, uuid.NewString())}, &l); err != nil {
			return err
		}
		_, err := fmt.Println(l.ID)
		return cmp.Or(err, requireState(l, lease.Ready))
	})
}

// leaseFlags pick one lease.
type leaseFlags struct {
	ID      string      `arg:"" help:"The lease's id, or its start."`
	Gateway clientFlags `embed:""`
}

func (f *leaseFlags) ask(method string, params gateway.LeaseParams, answer any) error {
	return f.Gateway.use(func(r *operator) error {
		leases, err := r.leases()
		if err != nil {
			return err
		}
		start := strings.TrimPrefix(f.ID, "worker:")
		leases = slices.DeleteFunc(leases, func(l lease.Summary) bool { return start == "" || !strings.HasPrefix(l.ID, "worker:"+start) })
		if len(leases) != 1 {
			return fmt.Errorf("%q is the start of %s", f.ID, cli.Count(len(leases), "lease id"))
		}
		params.ID = leases[0].ID
		return r.ask(method, params, answer)
	})
}

type leaseInspectCmd struct{ leaseFlags }

func (c *leaseInspectCmd) Run() error {
	var l lease.Summary
	if err := c.ask("environments.inspect", gateway.LeaseParams{}, &l); err != nil {
		return err
	}
	return printJSON(l, false)
}

type leaseDestroyCmd struct {
	leaseFlags
	Force bool `help:"Give the lease up even if its provider fails. The machine may then still run."`
}

func (c *leaseDestroyCmd) Run() error {
	var l lease.Summary
	if err := c.ask("environments.destroy", gateway.LeaseParams{Force: c.Force}, &l); err != nil {
		return err
	}
	if l.Worker.State == lease.Destroyed && l.Worker.Error != "" {
		log.Print(cli.Printable(l.Worker.Error))
	}
	return requireState(l, lease.Destroyed, lease.Failed)
}

type leaseSSHCmd struct {
	leaseFlags
	Command []string `arg:"" optional:"" passthrough:"partial" help:"What to run there, as for ssh. The default is a shell."`
}

func (c *leaseSSHCmd) Run() error {
	var access lease.Access
	if err := c.ask("environments.ssh", gateway.LeaseParams{}, &access); err != nil {
		return err
	}
	ctx, release := interrupt.Hold() // so that no key stays on the disk
	defer release()
	dir, err := os.MkdirTemp("", "ockit-ssh")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	args, err := access.Args(dir)
	if err != nil {
		return err
	}
	if len(c.Command) > 0 && c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	ssh := exec.CommandContext(ctx, "ssh", append(args, c.Command...)...) // not lib/proc, since it needs the terminal
	ssh.Stdin, ssh.Stdout, ssh.Stderr = os.Stdin, os.Stdout, os.Stderr
	ssh.Cancel = func() error { return ssh.Process.Signal(syscall.SIGTERM) }
	err = ssh.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return cli.Status(exit.ExitCode())
	}
	return err
}
