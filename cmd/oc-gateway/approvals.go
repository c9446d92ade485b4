package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"ockit/lib/cli"
	"ockit/lib/gateway"
	"ockit/lib/jsonrpc"
	"ockit/lib/tools/approval"
)

type approvalsCmd struct {
	List  approvalsListCmd  `cmd:"" default:"withargs" help:"Show what is waiting."`
	Allow approvalsAllowCmd `cmd:"" help:"Let an action go ahead."`
	Deny  approvalsDenyCmd  `cmd:"" help:"Refuse an action."`
	Watch approvalsWatchCmd `cmd:"" help:"Stay connected, and ask at this terminal as requests come."`
}

func (*approvalsCmd) Help() string {
	return `A plugin can make a tool call wait for a person. One that nobody answers in time is refused.
An id may be cut short, as long as only one starts so.

Examples:

    oc-gateway approvals
    oc-gateway approvals allow 5f0c
    oc-gateway approvals watch`
}

type approvalsListCmd struct{ listFlags }

func (c *approvalsListCmd) Run() error {
	return showList(c.listFlags, (*operator).approvals, "nothing is waiting for approval", printApprovals)
}

func printApprovals(list []approval.Pending) error {
	out := cli.Stdout()
	for _, p := range list {
		fmt.Fprintln(out, p.Text())
	}
	return out.Flush()
}

func (r *operator) approvals() (list []approval.Pending, err error) {
	err = r.ask("plugin.approval.list", struct{}{}, &list)
	return list, err
}

func (r *operator) resolveApproval(id string, decision approval.Decision) error {
	return r.ask("plugin.approval.resolve", gateway.ApprovalAnswer{ID: id, Decision: decision}, &struct{}{})
}

type approvalsDenyCmd struct {
	ID      string      `arg:"" help:"The id that \"oc-gateway approvals\" shows, or its start."`
	Gateway clientFlags `embed:""`
}

type approvalsAllowCmd struct {
	approvalsDenyCmd
	Always bool `help:"Also tell the plugin that it need not ask again. Whether it remembers is up to it."`
}

func (c *approvalsDenyCmd) Run() error { return c.answer(approval.Deny) }

func (c *approvalsAllowCmd) Run() error {
	if c.Always {
		return c.answer(approval.AllowAlways)
	}
	return c.answer(approval.AllowOnce)
}

func (c *approvalsDenyCmd) answer(decision approval.Decision) error {
	return c.Gateway.use(func(r *operator) error { return r.resolveApproval(c.ID, decision) })
}

type approvalsWatchCmd struct {
	Gateway clientFlags `embed:""`
}

func (c *approvalsWatchCmd) Run() error {
	if !cli.IsTerminal(os.Stdin) {
		return cli.Usagef(`watch needs a terminal; a script can use "approvals --json" and "approvals allow ID"`)
	}
	terminal := approval.NewTerminal(os.Stdin, os.Stderr)
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	r, err := c.Gateway.listen(func(event string, payload []byte) { terminal.Hear(event, payload) }, cancel)
	if err != nil {
		return err
	}
	defer r.Close()
	waiting, err := r.approvals()
	if err != nil {
		return err
	}
	for _, p := range waiting {
		terminal.Hear(approval.EventRequested, jsonrpc.Encode(p))
	}
	log.Print("waiting for requests; Ctrl-C leaves")
	if terminal.Run(ctx, r.resolveApproval); ctx.Err() != nil {
		return fmt.Errorf("the connection has ended: %w", context.Cause(ctx))
	}
	return nil
}
