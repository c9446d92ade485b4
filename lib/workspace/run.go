package workspace

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/proc"
)

// RunWorker runs one of a worker's commands for people, and returns its output.
// If the worker declines, the error is what it said, in the class ErrRefused.
func RunWorker(ctx context.Context, command proc.Command) ([]byte, error) {
	var output bytes.Buffer
	command.Keeper = true // unlike a wire form, it would not end with its stdin
	result, err := proc.Run(ctx, command, &output)
	switch name := filepath.Base(command.Argv[0]); {
	case err != nil || result.Exit.Success():
		return output.Bytes(), err
	case result.Exit.Code == cli.ExitFailure || result.Exit.Code == cli.ExitUsage:
		return nil, Refuse("%s", strings.ReplaceAll(result.StderrTail, name+": ", ""))
	default:
		return nil, fmt.Errorf("%s ended with status %v", name, result.Exit)
	}
}

// Environ returns our environment without the gateway's own secrets, for a sibling that goes on the network.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "OPENCLAW_GATEWAY_TOKEN=") || strings.HasPrefix(entry, "OPENCLAW_GATEWAY_PASSWORD=")
	})
}
