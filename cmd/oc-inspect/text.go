package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/plugin/inspect"
)

var (
	statusColors   = map[plugin.Status]cli.Color{plugin.Loaded: cli.Green, plugin.Failed: cli.Red, plugin.Undetermined: cli.Yellow}
	severityColors = map[finding.Severity]cli.Color{finding.Error: cli.Red, finding.Warning: cli.Yellow, finding.Undetermined: cli.Yellow}
)

// writeText prints the report for people. All that a plugin has named goes through cli.Printable.
func writeText(out *cli.Output, reports []*inspect.Report) {
	counts := map[finding.Severity]int{}
	for _, r := range reports {
		p := r.Plugin
		fmt.Fprintf(out, "%s: %s, %s\n", out.Paint(cli.Bold, cli.Printable(strings.TrimSpace(p.ID+" "+p.Version))),
			out.Paint(statusColors[p.Status], string(p.Status)), r.Shape)
		for _, row := range summary(r) {
			fmt.Fprintf(out, "  %s %s\n", out.Paint(cli.Dim, fmt.Sprintf("%-16s", row.label)), cli.Printable(strings.Join(row.items, ", ")))
		}
		for _, group := range repeats(r.Findings) {
			counts[group[0].Severity] += len(group)
			writeFinding(out, group[0], group[1:])
		}
		fmt.Fprintln(out)
	}
	fmt.Fprintf(out, "%s on OpenClaw %s: %s, %s, %d undetermined\n", cli.Count(len(reports), "plugin"), cli.Printable(reports[0].OpenClaw),
		cli.Count(counts[finding.Error], "error"), cli.Count(counts[finding.Warning], "warning"), counts[finding.Undetermined])
}

// repeats groups the findings that differ only in their line. A bundle has one import many times.
func repeats(findings []*finding.Finding) (groups [][]*finding.Finding) {
	index := map[finding.Finding]int{}
	for _, f := range findings {
		key := *f
		key.Line = 0
		if _, seen := index[key]; !seen {
			index[key], groups = len(groups), append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], f)
	}
	return groups
}

func writeFinding(out *cli.Output, f *finding.Finding, again []*finding.Finding) {
	severity := out.Paint(severityColors[f.Severity], cli.Printable(string(f.Severity)))
	code := out.Paint(cli.Dim, "["+cli.Printable(f.Code)+"]")
	fmt.Fprintf(out, "  %s: %s: %s %s\n", cli.Printable(f.String()), severity, cli.Printable(f.Message), code)
	fmt.Fprintf(out, "    fix: %s\n", cli.Printable(f.Fix))
	var lines []string
	for _, other := range again {
		lines = append(lines, strconv.Itoa(other.Line))
	}
	if lines != nil {
		fmt.Fprintf(out, "    also on line %s\n", strings.Join(lines, ", "))
	}
}

// maxInertCalls keeps that row to a line or two. --json has them all.
const maxInertCalls = 4

type row struct {
	label string
	items []string
}

// labels names the rows of the common methods. Any other has its own name.
var labels = map[string]string{
	"registerTool": "tools", "on": "hooks", "registerHook": "custom hooks", "registerCommand": "commands",
	"registerCli": "CLI commands", "registerService": "services", "registerGatewayMethod": "gateway methods",
	"registerHttpRoute": "HTTP routes", "registerNodeHostCommand": "node commands",
}

// summary groups what a plugin declares and registers.
func summary(r *inspect.Report) (rows []row) {
	add := func(label, item string) {
		i := slices.IndexFunc(rows, func(r row) bool { return r.label == label })
		if i < 0 {
			i, rows = len(rows), append(rows, row{label: label})
		}
		if !slices.Contains(rows[i].items, item) {
			rows[i].items = append(rows[i].items, item)
		}
	}
	for _, capability := range r.Capabilities {
		add("capabilities", capability.Kind+" ("+strings.Join(capability.IDs, ", ")+")")
	}
	var others []string
	for _, registration := range r.Registrations {
		switch method, what, _ := strings.Cut(registration, " "); {
		case labels[method] == "":
			others = append(others, strings.TrimPrefix(method, "register"))
		case method == "registerTool" && (what == "" || what[0] == '('):
			add(labels[method], strings.TrimSpace("a factory "+what))
		case method == "registerHook":
			hook, events, _ := strings.Cut(what, " ")
			add(labels[method], hook+" ("+events+")")
		default:
			add(labels[method], what)
		}
	}
	for _, method := range others {
		add("also registers", method)
	}
	for i, call := range r.InertCalls {
		if i >= maxInertCalls {
			call = fmt.Sprintf("and %d more", len(r.InertCalls)-maxInertCalls)
		}
		add("called, not run", strings.TrimPrefix(call, "openclaw/plugin-sdk/"))
	}
	return rows
}
