package main

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/memory"
	"ockit/lib/memory/api"
	"ockit/lib/worker"
)

// wire serves the two forms that OpenClaw sends. At a terminal, --watch-files is a person's instead.
func wire(args []string) (handled bool, err error) {
	confine, args := worker.CutConfine(args)
	if len(args) != 2 || strings.HasPrefix(args[1], "--") || args[1] == "-h" {
		return false, nil
	}
	watching := args[0] == "--watch-files" && !cli.IsTerminal(os.Stdin)
	if !watching && args[0] != "--files" {
		return false, nil
	}
	ws, err := memory.New(args[1], confine)
	if err != nil {
		return true, err
	}
	if watching {
		return true, watchWire(ws)
	}
	return true, worker.Handler(ws.Handle).ServeOne(os.Stdin, os.Stdout)
}

func watchWire(ws *memory.Workspace) error {
	in := jsonl.NewReader(os.Stdin, worker.MaxRequest)
	line, err := in.Next()
	if errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return err
	}
	var request api.WatchRequest
	if err := worker.ParseObject(line, &request); err != nil {
		return err
	}
	settings := request.Settings
	return worker.WireWatch{
		Scan:      ws.Scan(memory.Sources{ExtraPaths: settings.ExtraPaths, Multimodal: settings.Multimodal}),
		Debounce:  time.Duration(settings.Sync.WatchDebounceMs) * time.Millisecond,
		Available: request.Available,
		Paths:     request.Paths,
	}.Serve(in, os.Stdout)
}

type serveCmd struct {
	worker.Flags
}

func (c *serveCmd) Run() error {
	ws, err := memory.New(c.Workspace, c.Confine)
	if err != nil {
		return err
	}
	scan := ws.Scan(memory.Sources{ExtraPaths: extraPaths(c.ExtraPath)})
	return c.Serve(worker.Service{Root: ws.Dir, Handle: ws.Handle, Scan: scan})
}
