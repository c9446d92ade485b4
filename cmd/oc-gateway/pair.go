package main

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/gateway"
	"ockit/lib/nodes"
)

type pairCmd struct {
	List    pairListCmd    `cmd:"" default:"withargs" help:"List what waits for approval, and what is paired."`
	Approve pairApproveCmd `cmd:"" help:"Approve a device, or a node's commands."`
	Reject  pairRejectCmd  `cmd:"" help:"Reject a request."`
	Remove  pairRemoveCmd  `cmd:"" help:"Revoke a device's tokens and approvals, and disconnect it."`
}

func (*pairCmd) Help() string {
	return `A node needs two approvals: its device, unless it is on this machine, and then its commands.
An id may be cut short, as long as only one starts so.

Examples:

    oc-gateway pair
    oc-gateway pair approve 5f0c
    oc-gateway pair remove 3475`
}

// pairing is one line of the list: a request, or a device that is paired.
type pairing struct {
	ID     string   `json:"id"`
	State  string   `json:"state"` // "pending" or "paired"
	Kind   string   `json:"kind"`  // "device", or "node" for a node's commands
	Name   string   `json:"name"`
	Device string   `json:"deviceId"`
	From   string   `json:"remoteIp,omitzero"`
	Grants []string `json:"grants"` // roles, scopes and commands
}

func (r *operator) pairings() (list []pairing, err error) {
	var devices nodes.DeviceList
	var commands gateway.NodePairings
	if err := cmp.Or(r.ask("device.pair.list", struct{}{}, &devices), r.ask("node.pair.list", struct{}{}, &commands)); err != nil {
		return nil, err
	}
	for _, q := range devices.Pending {
		list = append(list, pairing{q.RequestID, "pending", "device", q.DisplayName, q.DeviceID, q.RemoteIP, append([]string{q.Role}, q.Scopes...)})
	}
	for _, q := range commands.Pending {
		list = append(list, pairing{q.RequestID, "pending", "node", q.DisplayName, q.NodeID, q.RemoteIP, q.Commands})
	}
	for _, d := range devices.Paired {
		p := pairing{d.DeviceID, "paired", "device", d.DisplayName, d.DeviceID, "", slices.Concat(d.Roles, d.Scopes)}
		if i := slices.IndexFunc(commands.Paired, func(n nodes.Info) bool { return n.NodeID == d.DeviceID }); i >= 0 {
			p.From, p.Grants = commands.Paired[i].RemoteIP, append(p.Grants, commands.Paired[i].Commands...)
		}
		list = append(list, p)
	}
	return list, nil
}

type pairListCmd struct{ listFlags }

func (c *pairListCmd) Run() error {
	return showList(c.listFlags, (*operator).pairings, "no device is paired, and none is waiting", printPairings)
}

func printPairings(list []pairing) error {
	var rows [][]cli.Cell
	for _, p := range list {
		var row []cli.Cell
		for _, text := range []string{p.ID, p.State, p.Kind, p.Name, fmt.Sprintf("%.12s", p.Device), p.From, strings.Join(p.Grants, " ")} {
			row = append(row, cli.Cell{Text: text})
		}
		rows = append(rows, row)
	}
	return printTable([]string{"ID", "STATE", "KIND", "NAME", "DEVICE", "FROM", "GRANTS"}, rows)
}

// pairChange is the arguments of a command that acts on one line of the list.
type pairChange struct {
	ID      string      `arg:"" help:"The id that \"oc-gateway pair\" shows, or its start."`
	Gateway clientFlags `embed:""`
}

type (
	pairApproveCmd pairChange
	pairRejectCmd  pairChange
	pairRemoveCmd  pairChange
)

func (c *pairApproveCmd) Run() error { return pairChange(*c).apply("pending", "approve", "approved") }
func (c *pairRejectCmd) Run() error  { return pairChange(*c).apply("pending", "reject", "rejected") }
func (c *pairRemoveCmd) Run() error  { return pairChange(*c).apply("paired", "remove", "removed") }

func (c pairChange) apply(state, verb, done string) error {
	if c.ID == "" {
		return cli.Usagef("the id is empty")
	}
	r, err := c.Gateway.connect()
	if err != nil {
		return err
	}
	defer r.Close()
	list, err := r.pairings()
	if err != nil {
		return err
	}
	list = slices.DeleteFunc(list, func(p pairing) bool { return p.State != state || !strings.HasPrefix(p.ID, c.ID) })
	if len(list) != 1 {
		return cli.Hint(fmt.Errorf("%d %s ids start with %q", len(list), state, c.ID), `"oc-gateway pair" lists them`)
	}
	p := list[0]
	var params any = gateway.Decision{RequestID: p.ID}
	if state == "paired" {
		params = gateway.DeviceRef{DeviceID: p.ID}
	}
	if err := r.ask(p.Kind+".pair."+verb, params, &struct{}{}); err != nil {
		return err
	}
	log.Print(cli.Printable(fmt.Sprintf("%s the %s %q (%.12s): %s", done, p.Kind, p.Name, p.Device, cmp.Or(strings.Join(p.Grants, " "), "no commands"))))
	return nil
}
