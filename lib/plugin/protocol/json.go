package protocol

import (
	"sync"

	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"

	"ockit/lib/jsonrpc"
)

// A Codec is jscompat.Stringify and Parse with rules of its own for some types, which need a state S for each
// use. The library compiles every type anew for each set of rules, so the sets are kept and only S is replaced.
// The zero Codec is ready, and must always be given the same function for rules.
type Codec[S any] struct{ idle sync.Pool }

// Rules returns json.WithMarshalers or json.WithUnmarshalers, whose functions read the state when they run.
type Rules[S any] func(state *S) json.Options

type ruleSet[S any] struct {
	state   S
	options json.Options
}

func (c *Codec[S]) take(rules Rules[S], state S) *ruleSet[S] {
	set, _ := c.idle.Get().(*ruleSet[S])
	if set == nil {
		set = &ruleSet[S]{}
		set.options = json.JoinOptions(rules(&set.state), json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	}
	set.state = state
	return set
}

func (c *Codec[S]) put(set *ruleSet[S]) {
	set.state = *new(S)
	c.idle.Put(set)
}

// Encode returns v as JSON.
func (c *Codec[S]) Encode(v any, rules Rules[S], state S) (jsonrpc.Raw, error) {
	set := c.take(rules, state)
	defer c.put(set)
	return json.Marshal(v, set.options)
}

// Decode fills v from data.
func (c *Codec[S]) Decode(data jsonrpc.Raw, v any, rules Rules[S], state S) error {
	set := c.take(rules, state)
	defer c.put(set)
	return json.Unmarshal(data, v, set.options)
}
