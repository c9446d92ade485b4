package protocol

import (
	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"ockit/lib/jsonrpc"
)

// Encode is jscompat.Stringify, where each value of a type that marshalers knows becomes what they say.
func Encode(v any, marshalers *json.Marshalers) (jsonrpc.Raw, error) {
	return json.Marshal(v, json.WithMarshalers(marshalers), json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// Decode is jscompat.Parse with unmarshalers.
func Decode(data jsonrpc.Raw, v any, unmarshalers *json.Unmarshalers) error {
	return json.Unmarshal(data, v, json.WithUnmarshalers(unmarshalers), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}
