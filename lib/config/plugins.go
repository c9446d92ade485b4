package config

import "slices"

// PluginOff reports whether a plugin is turned off by name, in plugins.deny or in its own entry.
func (c *Config) PluginOff(id string) bool {
	enabled, _ := c.Lookup("plugins.entries." + id + ".enabled")
	value, _ := c.Lookup("plugins.deny")
	denied, _ := value.([]any)
	return enabled == false || slices.Contains(denied, any(id))
}
