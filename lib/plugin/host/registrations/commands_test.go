package registrations

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/jscompat"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

// tool has commands that print their arguments and their input. It says on stderr when it starts.
func tool(api *goplugin.API) {
	fmt.Fprintln(os.Stderr, "started")
	run := fn(func(ctx context.Context, a args) (any, error) {
		var in struct {
			Value struct {
				Args   []string          `json:"argv"`
				Stdin  goplugin.Callback `json:"stdin"`
				Stdout goplugin.Callback `json:"stdout"`
			} `json:"value"`
		}
		if err := a.Decode(&in); err != nil {
			return nil, err
		}
		var input []byte
		raw, err := api.CallBack(ctx, in.Value.Stdin)
		if err == nil {
			err = jscompat.Parse(raw, &input)
		}
		if err == nil {
			_, err = api.CallBack(ctx, in.Value.Stdout, fmt.Sprintf("%s %q %s", api.ID, in.Value.Args, input))
		}
		return len(in.Value.Args) - 1, err
	})
	describe := func(name string) []object { return []object{{"name": name, "description": "About " + name}} }
	api.Register("registerCli", run, object{"descriptors": describe(api.ID), "commands": []string{api.ID + "-plain"}})
	api.Register("registerNodeCliFeature", run, object{"descriptors": describe(api.ID)})
}

func TestCommands(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t, configured("", hosttest.Folder(t, "tool", `{"id":"a"}`), hosttest.Folder(t, "tool", `{"id":"b"}`)))
	for _, builtin := range []string{"--help", "worker-argv memory", "worker-argv memory a"} {
		if _, output := g.Run(strings.Fields(builtin)...); strings.Contains(output, "started") {
			t.Errorf("%s started a plugin", builtin)
		}
	}
	_, output := g.Run("commands")
	wantParts(t, output, "plugin a: started", "a\ta\tAbout a\na-plain\ta\t\n", "nodes b\tb\tAbout b\n")

	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"a", 0, `a ["a"] input`},
		{"a-plain --json -x", 2, `a ["a-plain" "--json" "-x"] input`},
		{"nodes a --help", 2, `a ["nodes" "a" "--help"]`},
		{"commands --config openclaw.json a --config x", 2, `a ["a" "--config" "x"]`},
		{"nodes", 0, "nodes a\ta\tAbout a\nnodes b\tb\tAbout b\n"},
		{"c", 2, "unexpected argument c"},
		{"commands c", 2, `no plugin has the command "c"`},
	} {
		cmd := g.Command(strings.Fields(c.args)...)
		cmd.Stdin = strings.NewReader("input")
		output, _ := cmd.CombinedOutput()
		if got := string(output); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(got, c.want) || strings.Contains(got, "plugin b") {
			t.Errorf("%s: got %d %q, want %d %q, and b not started", c.args, cmd.ProcessState.ExitCode(), got, c.status, c.want)
		}
	}
	g.Write(clitest.Files{"openclaw.json": "{"})
	_, output = g.Run("a")
	wantParts(t, output, "look for a plugin's command", "openclaw.json")
}
