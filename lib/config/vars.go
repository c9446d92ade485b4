package config

import (
	"maps"
	"slices"
)

// Vars returns the variables of env.vars and of the .env file, as NAME=value. Our own environment overrides them.
func (c *Config) Vars() (vars []string) {
	for _, name := range slices.Sorted(maps.Keys(c.env)) {
		vars = append(vars, name+"="+c.Getenv(name))
	}
	return vars
}
