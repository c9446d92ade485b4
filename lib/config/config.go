// Package config finds and reads openclaw.json as OpenClaw does: JSON5, with $include files and ${VAR}
// references. It never writes the file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	json "github.com/goccy/go-json/v2"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// Config is one loaded openclaw.json. Its fields are the keys that several packages act on; Decode reads
// any other. The zero Config is that of a machine without the file.
type Config struct {
	// Path is the file that was read, or "" if there is none.
	Path string `json:"-"`

	Skills   Skills `json:"skills"`
	Agents   Agents `json:"agents"`
	Security struct {
		InstallPolicy InstallPolicy `json:"installPolicy"`
	} `json:"security"`

	tree object
	text []byte // the tree as JSON, kept by Load because a gateway decodes it several times for each agent
	env  map[string]string
}

// object is a JSON object of any shape, as includes and variables must see it.
type object = map[string]any

// Load reads the file at path, which must exist. For "" it reads the file that OpenClaw would use, and
// returns the defaults if there is none.
func Load(path string) (*Config, error) {
	c, err := Read(path)
	if err != nil {
		return nil, err
	}
	c.expand(c.tree)
	if c.text, err = jscompat.Stringify(c.tree); err != nil {
		return nil, err
	}
	if err := cmp.Or(c.Decode(c), c.checkPolicy()); err != nil {
		return nil, err
	}
	return c, nil
}

// Read is Load for a caller with its own rules for ${VAR}, which stays as written. It fills only Path.
func Read(path string) (*Config, error) {
	c := &Config{Path: cmp.Or(path, Find())}
	var err error
	if c.tree, err = readTree(c.Path, func(string) {}); path == "" && errors.Is(err, errAbsent) {
		c.Path = ""
	} else if err != nil {
		return nil, err
	}
	if c.env, err = readEnv(filepath.Join(Dir(), ".env"), c.tree); err != nil {
		return nil, err
	}
	return c, nil
}

// checkPolicy refuses a mistyped key of the install policy, which would otherwise leave it off.
func (c *Config) checkPolicy() error {
	value, _ := c.Lookup("security.installPolicy")
	policy, _ := value.(object)
	for key := range policy {
		if key != "enabled" && key != "targets" && key != "exec" {
			return fmt.Errorf("%s: security.installPolicy has the unknown key %q", c.Path, key)
		}
	}
	return nil
}

// Decode fills v, a struct of the caller's own keys, from the whole configuration. An error names the
// key but never its value, which may be a secret.
func (c *Config) Decode(v any) (err error) {
	if c.tree == nil {
		return nil
	}
	data := c.text
	if data == nil {
		data, err = jscompat.Stringify(c.tree)
	}
	if err == nil {
		err = jscompat.Parse(data, v)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.GoType != nil {
		key := strings.Join(slices.Collect(wrong.JSONPointer.Tokens()), ".")
		return fmt.Errorf("%s: %s must be %s", c.Path, key, describe(wrong.GoType))
	}
	return err
}

// Lookup returns the value at a dotted path such as "channels.slack.enabled".
func (c *Config) Lookup(path string) (value any, ok bool) {
	value = c.tree
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		switch parent := value.(type) {
		case object:
			value, ok = parent[part]
		case []any:
			i, err := strconv.Atoi(part)
			if ok = err == nil && 0 <= i && i < len(parent); ok {
				value = parent[i]
			}
		default:
			ok = false
		}
		if !ok {
			return nil, false
		}
	}
	return value, true
}

// Agent returns the settings of the agent id, with the defaults filled in. "" is the default agent.
func (c *Config) Agent(id string) Agent {
	id = cmp.Or(strings.ToLower(id), c.Agents.defaultID())
	var agent Agent
	for _, a := range c.Agents.all() {
		if a.ID == id {
			agent = a
		}
	}
	agent.ID = id
	agent.Dir = UserPath(cmp.Or(agent.Dir, filepath.Join(StateDir(), "agents", id, "agent")))
	if agent.Skills == nil {
		agent.Skills = c.Agents.Defaults.Skills
	}
	return agent
}

// HasAgent reports whether id is the default agent or a configured one.
func (c *Config) HasAgent(id string) bool {
	id = c.Agent(id).ID
	return id == c.Agents.defaultID() || slices.ContainsFunc(c.Agents.all(), func(a Agent) bool { return a.ID == id })
}

// all returns the configured agents, in either spelling.
func (a Agents) all() []Agent {
	agents := slices.Clone(a.List)
	for _, id := range slices.Sorted(maps.Keys(a.Entries)) {
		agent := a.Entries[id]
		agent.ID = id
		agents = append(agents, agent)
	}
	for i := range agents {
		agents[i].ID = strings.ToLower(agents[i].ID)
	}
	return agents
}

func (a Agents) defaultID() string {
	agents := a.all()
	for _, agent := range agents {
		if agent.Default || len(agents) == 1 {
			return agent.ID
		}
	}
	return "main"
}

// readFile reads one file of the configuration.
func readFile(jail *safefs.Jail, path string) ([]byte, error) {
	data, err := jail.ReadFile(path, safefs.Follow, MaxFileBytes)
	if err == nil && slices.Contains(data[:min(len(data), 4)], 0) {
		return nil, fmt.Errorf("%s is saved as UTF-16; save it as UTF-8", path)
	}
	return data, err
}
