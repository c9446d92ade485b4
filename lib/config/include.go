package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ockit/lib/json5"
	"ockit/lib/safefs"
)

// Limits on the files of a configuration. The first two are OpenClaw's own for included files.
const (
	MaxFileBytes    = 2 << 20
	MaxIncludeDepth = 10
	MaxIncludes     = 1000
)

const includeKey = "$include"

var errAbsent = errors.New("no such configuration file")

// Visit calls visit with each file that a Load of path would read, just before reading it, up to the first
// that is faulty. A watch of them therefore misses no change.
func Visit(path string, visit func(path string)) {
	_, _ = readTree(path, visit) // Load reports the fault
}

// readTree reads the file at path, with every $include replaced by what it names.
func readTree(path string, visit func(path string)) (object, error) {
	visit(abs(path))
	if _, err := os.Stat(path); safefs.Missing(err) {
		return nil, fmt.Errorf("%s: %w", path, errAbsent)
	}
	path = abs(path)
	roots := []string{filepath.Dir(path)}
	for _, dir := range filepath.SplitList(getenv("OPENCLAW_INCLUDE_ROOTS")) {
		if strings.TrimSpace(dir) != "" {
			roots = append(roots, UserPath(dir))
		}
	}
	jail, err := safefs.Confine(roots...)
	if err != nil {
		return nil, err
	}
	value, err := (&includer{jail: jail, visit: visit}).file(nil, path)
	if err != nil {
		return nil, err
	}
	tree, ok := value.(object)
	if !ok {
		return nil, fmt.Errorf("%s: the configuration must be an object", path)
	}
	return tree, nil
}

// includer resolves $include.
type includer struct {
	jail  *safefs.Jail // where included files may lie
	open  []string     // the files being read, outermost first
	count int
	visit func(path string)
}

func (in *includer) file(jail *safefs.Jail, path string) (any, error) {
	switch in.count++; {
	case slices.Contains(in.open, path):
		return nil, fmt.Errorf("%s includes itself", path)
	case len(in.open) > MaxIncludeDepth:
		return nil, fmt.Errorf("includes nest more than %d deep", MaxIncludeDepth)
	case in.count > MaxIncludes:
		return nil, fmt.Errorf("more than %d includes", MaxIncludes)
	}
	in.visit(path)
	data, err := readFile(jail, path)
	if errors.Is(err, safefs.ErrOutside) {
		err = fmt.Errorf("%w; name its folder in OPENCLAW_INCLUDE_ROOTS", err)
	}
	if err != nil {
		return nil, err
	}
	in.open = append(in.open, path)
	defer func() { in.open = in.open[:len(in.open)-1] }()
	var value any
	if err = json5.Unmarshal(data, &value); err == nil {
		value, err = in.resolve(value)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

func (in *includer) resolve(value any) (_ any, err error) {
	switch v := value.(type) {
	case []any:
		for i := range v {
			if v[i], err = in.resolve(v[i]); err != nil {
				return nil, err
			}
		}
	case object:
		names, includes := v[includeKey]
		delete(v, includeKey)
		for key := range v {
			if v[key], err = in.resolve(v[key]); err != nil {
				return nil, err
			}
		}
		if includes {
			return in.include(names, v)
		}
	}
	return value, nil
}

// include merges the named files in order, and then the keys that stood beside $include.
func (in *includer) include(names any, siblings object) (any, error) {
	list, ok := names.([]any)
	if !ok {
		list = []any{names}
	}
	var merged any = object{}
	for _, item := range list {
		name, ok := item.(string)
		if !ok {
			return nil, errors.New("$include must be a path or a list of paths")
		}
		value, err := in.file(in.jail, safefs.Join(filepath.Dir(in.open[len(in.open)-1]), name))
		if err != nil {
			return nil, err
		}
		merged = merge(merged, value)
	}
	if len(siblings) == 0 {
		return merged, nil
	}
	if _, ok := merged.(object); !ok {
		return nil, errors.New("keys beside $include need the included file to hold an object")
	}
	return merge(merged, siblings), nil
}

// merge joins objects key by key and lists end to end. Any other value replaces base.
func merge(base, over any) any {
	switch over := over.(type) {
	case []any:
		if base, ok := base.([]any); ok {
			return append(base, over...)
		}
	case object:
		if base, ok := base.(object); ok {
			for key, value := range over {
				base[key] = merge(base[key], value)
			}
			return base
		}
	}
	return over
}
