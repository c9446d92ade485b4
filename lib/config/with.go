package config

import (
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
)

// With returns a copy in which a dotted key has another value. It is for a key that Config has no field for.
func (c *Config) With(key string, value any) (*Config, error) {
	other := *c
	other.tree, other.text = nil, jsonrpc.Set(jsonrpc.Encode(c.tree), jsonrpc.Encode(value), strings.Split(key, ".")...)
	return &other, jscompat.Parse(other.text, &other.tree)
}
