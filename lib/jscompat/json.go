package jscompat

import (
	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
)

// Parse decodes data into v as JSON.parse reads it: keys match exactly, the last duplicate wins,
// and a lone surrogate becomes U+FFFD. Unknown keys are ignored.
func Parse(data []byte, v any) error {
	return json.Unmarshal(data, v, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Stringify encodes v as JSON.stringify writes it: compact, with only the escapes that JSON requires.
// A nil slice is []. Tag a field omitzero to leave it out as undefined would be. A map's keys are sorted.
func Stringify(v any) ([]byte, error) {
	return json.Marshal(v, json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
