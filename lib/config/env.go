package config

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"sync"

	"ockit/lib/safefs"
)

// Getenv returns a variable as an OpenClaw process would see it: from the environment, else from the
// .env file in Dir, else from the key "env.vars".
func (c *Config) Getenv(name string) string { return cmp.Or(os.Getenv(name), c.env[name]) }

var dotenvLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t\x{FEFF}]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*` +
		`(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))`)
})

// readEnv returns the variables of the key "env.vars", overlaid with those of the file dotenv.
func readEnv(dotenv string, tree object) (map[string]string, error) {
	env := map[string]string{}
	block, _ := tree["env"].(object)
	vars, _ := block["vars"].(object)
	for name, value := range vars {
		if text, ok := value.(string); ok && !strings.Contains(text, "${") {
			env[name] = text
		}
	}
	if err := ReadDotenv(dotenv, env); err != nil && !safefs.Missing(err) {
		return nil, err
	}
	return env, nil
}

// ReadDotenv adds the variables of a .env file to env.
func ReadDotenv(path string, env map[string]string) error {
	data, err := readFile(nil, path)
	if err != nil {
		return err
	}
	for _, m := range dotenvLine().FindAllStringSubmatch(string(data), -1) {
		env[m[1]] = cmp.Or(m[2], m[3], strings.TrimSpace(m[4]), env[m[1]])
	}
	return nil
}

var reference = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\$?\$\{[A-Z_][A-Z0-9_]*\}`)
})

// expand replaces ${VAR} in every string below value. $${VAR} is the text ${VAR}, and a reference to an
// unset variable stays as it is.
func (c *Config) expand(value any) any {
	switch v := value.(type) {
	case string:
		if strings.Contains(v, "${") {
			return reference().ReplaceAllStringFunc(v, c.substitute)
		}
	case []any:
		for i := range v {
			v[i] = c.expand(v[i])
		}
	case object:
		for key := range v {
			v[key] = c.expand(v[key])
		}
	}
	return value
}

func (c *Config) substitute(ref string) string {
	if strings.HasPrefix(ref, "$$") {
		return ref[1:]
	}
	return cmp.Or(c.Getenv(ref[len("${"):len(ref)-len("}")]), ref)
}
