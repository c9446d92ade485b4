package gateway

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/proc"
)

// process is the gateway or one of its children.
type process struct {
	Pid         int    `json:"pid"`
	Program     string `json:"program"`
	Job         string `json:"job,omitzero"`
	StartedAtMs int64  `json:"startedAtMs"`
}

type processList struct {
	Processes []process `json:"processes"`
}

func (g *Gateway) listProcesses(context.Context, *client, none) (processList, error) {
	plugins := map[int]string{}
	for _, p := range g.kit.Plugins().Status() {
		plugins[p.Pid] = p.ID
	}
	list := []process{{os.Getpid(), "oc-gateway", "serve", g.started.UnixMilli()}}
	for _, child := range proc.Children() {
		p := process{Pid: child.Pid, Program: filepath.Base(child.Argv[0]), StartedAtMs: child.Started.UnixMilli()}
		if id, ok := plugins[child.Pid]; ok {
			p.Program, p.Job = id, "plugin"
		} else if strings.HasPrefix(p.Program, "oc-") { // the arguments of any other may hold a secret or a prompt
			p.Job = jobOf(child.Argv[1:])
		}
		list = append(list, p)
	}
	return processList{list}, nil
}

// jobOf returns the words of a sibling's arguments that tell it from the others.
func jobOf(args []string) string {
	var words []string
	for _, arg := range args {
		if !filepath.IsAbs(arg) && !slices.Contains([]string{"--config", "--confine", "--files"}, arg) {
			words = append(words, strings.TrimPrefix(arg, "--"))
		}
	}
	return strings.Join(words, " ")
}
