package main

import (
	"log"
	"os"

	"ockit/lib/cli"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
)

// listFlags are those of a command that shows a list.
type listFlags struct {
	JSON    bool        `help:"Print a JSON array."`
	Gateway clientFlags `embed:""`
}

// showList asks the gateway for a list, and prints it as JSON or with view. none is the notice for an empty one.
func showList[T any](f listFlags, fetch func(*operator) ([]T, error), none string, view func([]T) error) error {
	return f.Gateway.use(func(r *operator) error {
		list, err := fetch(r)
		switch {
		case err != nil:
			return err
		case f.JSON:
			return printJSON(list, true)
		case len(list) == 0:
			log.Print(none)
			return nil
		}
		return view(list)
	})
}

func printTable(header []string, rows [][]cli.Cell) error {
	out := cli.Stdout()
	out.Table(header, rows)
	return out.Flush()
}

// printJSON indents for a terminal, unless told to be compact.
func printJSON(v any, compact bool) error {
	if compact || !cli.IsTerminal(os.Stdout) {
		return jsonl.NewWriter(os.Stdout).Encode(v)
	}
	text, err := jscompat.Indented(v)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
