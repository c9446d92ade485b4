package host

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"ockit/lib/codemode"
	"ockit/lib/codemode/dts"
	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/proc"
)

const commandDescription = "A local command that takes JSON and returns JSON."

// A Command is a tool that runs a line of shell, with our environment, for each call. It reads its
// input as a line of JSON, and prints its result as JSON.
type Command struct{ Name, Line string }

func (h *Host) command(callableName string) (*tool, error) {
	i := slices.IndexFunc(h.commands, func(t *tool) bool { return t.CallableName == callableName })
	if i < 0 {
		return nil, invalidInput("Unknown catalog function: %s.", callableName)
	}
	return h.commands[i], nil
}

func (h *Host) callCommand(ctx context.Context, name string, input jsonrpc.Raw) (jsonrpc.Raw, error) {
	t, err := h.command(name)
	if err != nil {
		return nil, err
	}
	if input.Kind() == 'n' {
		input = jsonrpc.Raw("{}")
	}
	h.calls.Add(1)
	stdout := &cappedBuffer{room: h.limits.DataBytes()}
	cmd := proc.Command{Argv: []string{"/bin/sh", "-c", t.command}, Env: os.Environ(), Keeper: true}
	done, err := proc.Feed(ctx, cmd, append(slices.Clip(input), '\n'), stdout)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case !done.Exit.Success() && done.StderrTail != "":
		return nil, fmt.Errorf("%s", done.StderrTail)
	case !done.Exit.Success():
		return nil, fmt.Errorf("%s failed with exit status %s", name, done.Exit)
	}
	text := jscompat.Trim(jscompat.Decode(stdout.data.Bytes()))
	if text == "" {
		text = "null"
	}
	if !jsonrpc.Valid([]byte(text)) {
		return nil, &callError{fmt.Sprintf("%s did not print one JSON value: %s", name, codemode.Prefix(text, 200)), "output_contract"}
	}
	return jsonrpc.Raw(text), nil
}

// A cappedBuffer fails once it would hold more than room bytes.
type cappedBuffer struct {
	data bytes.Buffer
	room int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > b.room {
		return 0, fmt.Errorf("program-data budget exceeded: it printed more than %d bytes", b.room)
	}
	return b.data.Write(p)
}

// describe returns what is known of a command: its binding and schema, or its declaration file.
func (h *Host) describe(name string, declaration bool) (jsonrpc.Raw, error) {
	t, err := h.command(name)
	if err != nil {
		return nil, err
	}
	h.describes.Add(1)
	if !declaration {
		return jsonrpc.Set(jsonrpc.Encode(t.binding), jsonrpc.Raw("{}"), "parameters"), nil
	}
	content := strings.Replace(dts.Function(name, t.Description, nil, "unknown"), "\nfunction", "\ndeclare function", 1)
	return jsonrpc.Encode(apiFile{Path: "tools/" + name + ".d.ts", Content: content, Bytes: len(content)}), nil
}
