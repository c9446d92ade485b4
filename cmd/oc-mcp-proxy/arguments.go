package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/json5"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// argumentList is the arguments of a call, before the tool's schema is known.
type argumentList struct {
	object jsonrpc.Raw // with every key=value as text
	// doubtful holds those values that read as JSON too, such as 7 or true.
	doubtful map[string]jsonrpc.Raw
}

// parseArguments reads words from left to right; a later value replaces an earlier one.
func parseArguments(words []string, limit int) (argumentList, error) {
	list := argumentList{jsonrpc.Raw("{}"), map[string]jsonrpc.Raw{}}
	set := func(key string, value jsonrpc.Raw) {
		delete(list.doubtful, key)
		list.object = jsonrpc.Set(list.object, value, key)
	}
	for _, word := range words {
		key, value, isPair := strings.Cut(word, "=")
		switch key, isJSON := strings.CutSuffix(key, ":"); {
		case word == "-" || strings.HasPrefix(word, "@") && !isPair || strings.HasPrefix(strings.TrimSpace(word), "{"):
			object, err := readObject(word, limit)
			if err != nil {
				return list, err
			}
			if len(words) == 1 {
				return argumentList{object: object}, nil
			}
			for key, value := range jsonrpc.Members(object) {
				set(key, value)
			}
		case !isPair || key == "":
			return list, cli.Usagef("the argument %q is not a JSON object, key=value or key:=JSON", word)
		case isJSON && !jsonrpc.Valid([]byte(value)):
			return list, cli.Usagef("the value of %s:= is not JSON", key)
		case isJSON:
			set(key, jsonrpc.Raw(value))
		default:
			if set(key, jsonrpc.Quote(value)); jsonrpc.Valid([]byte(value)) && jsonrpc.Raw(value).Kind() != '"' {
				list.doubtful[key] = jsonrpc.Raw(value)
			}
		}
	}
	return list, nil
}

// readObject returns the object that a word is, or names.
func readObject(word string, limit int) (data jsonrpc.Raw, err error) {
	data, name := jsonrpc.Raw(word), "the arguments"
	if path, isFile := strings.CutPrefix(word, "@"); isFile || word == "-" {
		in := os.Stdin
		if name = "stdin"; isFile {
			if in, err = os.Open(path); err != nil {
				return nil, err
			}
			defer in.Close()
			name = path
		}
		if data, err = jsonl.ReadAll(in, limit); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	if !jsonrpc.Valid(data) {
		if data, err = json5.ToJSON(data); err != nil {
			return nil, cli.Usagef("%s: %v", name, err)
		}
	}
	if data.Kind() != '{' {
		return nil, cli.Usagef("%s: not a JSON object", name)
	}
	return data, nil
}

// typed settles the doubtful values by the tool's schema, which it fetches only if there are any.
func (l argumentList) typed(ctx context.Context, client *mcp.Client, tool string) (jsonrpc.Raw, error) {
	if len(l.doubtful) == 0 {
		return l.object, nil
	}
	tools, err := client.List(ctx, mcp.Tools)
	if err != nil {
		return nil, err
	}
	var schema jsonrpc.Raw
	if i := slices.IndexFunc(tools, func(t jsonrpc.Raw) bool { return jsonrpc.Text(jsonrpc.Get(t, "name")) == tool }); i >= 0 {
		schema = jsonrpc.Get(tools[i], "inputSchema")
	}
	for key, value := range l.doubtful {
		if !allowsText(schema, jsonrpc.Get(schema, "properties", key), maxSchemaDepth) {
			l.object = jsonrpc.Set(l.object, value, key)
		}
	}
	return l.object, nil
}

// maxSchemaDepth ends a cycle of references.
const maxSchemaDepth = 4

// allowsText reports whether a part of the schema root names strings among its values.
func allowsText(root, part jsonrpc.Raw, depth int) bool {
	if part == nil || depth == 0 {
		return false
	}
	if pointer, local := strings.CutPrefix(jsonrpc.Text(jsonrpc.Get(part, "$ref")), "#/"); local {
		return allowsText(root, jsonrpc.Get(root, strings.Split(pointer, "/")...), depth-1)
	}
	list := func(key string) []jsonrpc.Raw { return slices.Collect(jsonrpc.Elements(jsonrpc.Get(part, key))) }
	return slices.ContainsFunc(append(list("type"), jsonrpc.Get(part, "type")), func(t jsonrpc.Raw) bool { return jsonrpc.Text(t) == "string" }) ||
		slices.ContainsFunc(append(list("enum"), jsonrpc.Get(part, "const")), func(v jsonrpc.Raw) bool { return v.Kind() == '"' }) ||
		slices.ContainsFunc(slices.Concat(list("anyOf"), list("oneOf"), list("allOf")), func(s jsonrpc.Raw) bool { return allowsText(root, s, depth-1) })
}
