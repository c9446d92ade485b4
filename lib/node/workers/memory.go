package workers

import (
	"context"
	"errors"
	"fmt"

	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/safefs"
	"ockit/lib/wire"
	"ockit/lib/workspace"
	"ockit/lib/workspace/grants"
)

// readOnlyReply is the worker's own way to fail. On EROFS the Gateway skips a rewrite of MEMORY.md,
// whereas a failed invoke would leave it unsure whether the write took place.
const readOnlyReply = `{"error":{"message":"this node runs with --read-only","name":"Error","code":"EROFS"}}`

// Memory is workspace.memory.
func (s *Service) Memory(ctx context.Context, p Params, stream *wire.Stream) (Done, error) {
	w, err := s.workspace(p)
	if err != nil {
		return Done{}, err
	}
	touched, err := readMemoryRequest(p)
	if err == nil {
		err = touched.check(w)
	}
	switch {
	case err != nil:
		return Done{}, err
	case p.Watch:
		return Done{}, watch(ctx, w, workspace.Memory, p, stream)
	}
	return answer(ctx, p, stream, func() ([]byte, error) {
		if touched.writes && s.ReadOnly {
			return []byte(readOnlyReply), nil
		}
		return w.Memory(ctx, p.Request)
	})
}

// access is what a memory request touches.
type access struct {
	paths  []string
	extra  []api.ExtraPath
	writes bool
}

func (a access) check(w *workspace.Local) error {
	for _, path := range a.paths {
		if err := checkPath(w, path); err != nil {
			return err
		}
	}
	for _, extra := range a.extra {
		path := jscompat.Trim(extra.Path)
		if path == "" {
			continue // as the worker drops it
		}
		// One that leads outside must not cost the other notes: the worker skips it with a warning.
		if err := checkPath(w, path); err != nil && !errors.Is(err, safefs.ErrOutside) {
			return err
		}
	}
	return nil
}

// readMemoryRequest decodes with the worker's own types, so that both read the same request.
func readMemoryRequest(p Params) (access, error) {
	if p.Watch {
		var r api.WatchRequest
		err := parseRequest(p, &r)
		return access{extra: r.Settings.ExtraPaths}, err
	}
	var r api.Request
	if err := parseRequest(p, &r); err != nil {
		return access{}, err
	}
	paths, extra, writes, err := grants.Touches(&r)
	return access{paths, extra, writes}, err
}

func parseRequest(p Params, v any) error {
	if err := jscompat.Parse([]byte(p.Request), v); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	return nil
}
