package gateway

import (
	"context"
	"errors"
	"time"

	json "github.com/goccy/go-json/v2"

	"ockit/lib/jscompat"
	"ockit/lib/wire"
)

// What a method needs, if not an operator with a scope.
const (
	anyone = "anyone"
	asNode = "node"
)

type method struct {
	needs string
	serve handler
}

// handler serves one request of c. ctx ends with the connection. An error that is no *wire.Error is UNAVAILABLE.
type handler func(ctx context.Context, c *client, params []byte) (payload any, err error)

// twice is the payload of a method that answers its request two times: with accepted at once, and then with
// the outcome of final. The call counts as under way until then.
type twice struct {
	accepted any
	final    func() (any, error)
}

// typed makes a handler of a function with its own types of params and payload.
func typed[P, R any](serve func(context.Context, *client, P) (R, error)) handler {
	return func(ctx context.Context, c *client, text []byte) (any, error) {
		var params P
		if err := parseParams(text, &params); err != nil {
			return nil, err
		}
		return serve(ctx, c, params)
	}
}

func parseParams(text []byte, params any) error {
	if len(text) > 0 {
		if err := jscompat.Parse(text, params); err != nil {
			return wire.Invalid("invalid params: %s", explain(err))
		}
	}
	return nil
}

// explain words a decoding error without our types, and without the value, which may be a secret.
func explain(err error) string {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return "not valid JSON"
	case wrong.JSONPointer == "":
		return "must be an object"
	}
	return string(wrong.JSONPointer) + " has the wrong type"
}

// none is the params of a method that reads none.
type none struct{}

// Health is the answer to "health".
type Health struct {
	OK       bool  `json:"ok"`
	TS       int64 `json:"ts"`
	UptimeMs int64 `json:"uptimeMs"`
}

func (g *Gateway) health(context.Context, *client, none) (Health, error) {
	return Health{true, time.Now().UnixMilli(), time.Since(g.started).Milliseconds()}, nil
}
