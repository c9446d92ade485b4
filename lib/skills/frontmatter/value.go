package frontmatter

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/goccy/go-json/jsontext"
	"go.yaml.in/yaml/v3"

	"ockit/lib/jscompat"
	"ockit/lib/json5"
)

// Bounds on the values of one file. An alias counts at each use, so a small file cannot grow without end.
const (
	maxDepth    = json5.MaxDepth
	maxExpanded = 4 << 20 // bytes
)

var errTooLarge = errors.New("its nesting or its aliases pass the limits")

// converter turns YAML into the values that JavaScript would see, in the types of a jscompat.Object.
type converter struct {
	size int
	// repeated is the first key that a map held twice.
	repeated *yaml.Node
	// garbled says that a key looks like JSON5 which YAML took for text: a comment, or a:"b".
	garbled bool
}

func (c *converter) value(n *yaml.Node, depth int) (any, error) {
	if c.size += len(n.Value) + 8; c.size > maxExpanded || depth > maxDepth {
		return nil, errTooLarge
	}
	switch n.Kind {
	case yaml.AliasNode:
		return c.value(n.Alias, depth+1)
	case yaml.MappingNode:
		return c.object(n, depth+1)
	case yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			var err error
			if items[i], err = c.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	return scalar(n), nil
}

func (c *converter) object(n *yaml.Node, depth int) (any, error) {
	object := new(jscompat.Object)
	for k, v := range members(n) {
		key := keyText(k)
		if _, repeated := object.Lookup(key); repeated && c.repeated == nil {
			c.repeated = k
		}
		c.garbled = c.garbled || k.Style == 0 && (strings.HasPrefix(key, "/") || strings.Contains(key, ":"))
		c.size += len(key)
		value, err := c.value(v, depth)
		if err != nil {
			return nil, err
		}
		object.Set(key, value)
	}
	return object, nil
}

// keyText returns a key as the name of a property. "{{title}}" has a map for a key.
func keyText(n *yaml.Node) string {
	var parts []string
	switch n.Kind {
	case yaml.MappingNode:
		for k, v := range members(n) {
			parts = append(parts, strings.TrimSuffix(keyText(k)+": "+keyText(v), ": "))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case yaml.SequenceNode:
		for _, item := range n.Content {
			parts = append(parts, keyText(item))
		}
		return "[ " + strings.Join(parts, ", ") + " ]"
	}
	if value := scalar(n); value != nil {
		return toString(value)
	}
	return ""
}

var decimal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?$`)
})

// scalar types a scalar by the core schema of YAML 1.2.
func scalar(n *yaml.Node) any {
	typed := n.Style == 0
	if n.Style&yaml.TaggedStyle != 0 {
		typed = n.Tag == "!!int" || n.Tag == "!!float" || n.Tag == "!!bool" || n.Tag == "!!null"
	}
	if !typed {
		return n.Value
	}
	switch n.Value {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "true", "True", "TRUE":
		return true
	case "false", "False", "FALSE":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	if value, ok := number(n.Value); ok {
		return value
	}
	return n.Value
}

func number(text string) (float64, bool) {
	if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0o") {
		whole, ok := new(big.Int).SetString(text, 0)
		if !ok || strings.Contains(text, "_") {
			return 0, false
		}
		value, _ := whole.Float64()
		return value, true
	}
	if text[0] > '9' || !decimal().MatchString(text) {
		return 0, false
	}
	value, _ := strconv.ParseFloat(text, 64) // past the range it is infinite, as in JavaScript
	return value, true
}

// toString is JavaScript's String(value).
func toString(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case *jscompat.Object:
		return "[object Object]"
	case []any:
		parts := make([]string, len(v))
		for i, item := range v {
			if item != nil {
				parts[i] = toString(item)
			}
		}
		return strings.Join(parts, ",")
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			return strings.NewReplacer("+", "", "Inf", "Infinity").Replace(strconv.FormatFloat(v, 'g', -1, 64))
		}
	}
	return string(appendJSON(nil, value))
}

// appendJSON is JSON.stringify, which has no -0 and writes null for a number that is not finite.
func appendJSON(out []byte, value any) []byte {
	switch v := value.(type) {
	case string:
		out, _ = jsontext.AppendQuote(out, v) // the text is valid UTF-8
		return out
	case []any:
		out = append(out, '[')
		for _, item := range v {
			out = append(appendJSON(out, item), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case *jscompat.Object:
		out = append(out, '{')
		for _, key := range v.Keys() {
			member, _ := v.Lookup(key)
			out = append(appendJSON(append(appendJSON(out, key), ':'), member), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	case float64:
		if v == 0 {
			return append(out, '0')
		}
	}
	data, err := jscompat.Stringify(value)
	if err != nil {
		return append(out, "null"...)
	}
	return append(out, data...)
}

// unescape decodes a run of JSON escapes.
func unescape(escapes string) (text string) {
	_ = jscompat.Parse([]byte(`"`+escapes+`"`), &text) // hiddenEscapes matched, so they are valid
	return text
}
