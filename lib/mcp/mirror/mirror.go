// Package mirror holds the HTTP headers of MCP, among them those that in the modern era repeat parts of a
// request's body so that gateways can route it unread.
package mirror

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
)

// Header names, in the form that net/http keeps them.
const (
	Session   = "Mcp-Session-Id"
	Version   = "Mcp-Protocol-Version"
	LastEvent = "Last-Event-Id"
	Method    = "Mcp-Method"
	Name      = "Mcp-Name"
	param     = "Mcp-Param-"
)

// A value that a header cannot carry travels in base64 between these.
const (
	wrapOpen  = "=?base64?"
	wrapClose = "?="
)

// binding is an argument that a tool's schema marks with x-mcp-header.
type binding struct {
	header string
	path   []string
}

// Tools remembers which arguments of which tools are mirrored. It is safe for concurrent use.
type Tools struct{ bindings sync.Map }

// Learn notes the marks in a tool's description, and reports whether they are valid.
func (t *Tools) Learn(tool jsonrpc.Raw) bool {
	name := jsonrpc.Text(jsonrpc.Get(tool, "name"))
	found, ok := collect(nil, jsonrpc.Get(tool, "inputSchema"), []string{"arguments"})
	if ok && found != nil {
		t.bindings.Store(name, found)
	} else {
		t.bindings.Delete(name)
	}
	return ok
}

func collect(found []binding, schema jsonrpc.Raw, path []string) (_ []binding, ok bool) {
	for key, property := range jsonrpc.Members(jsonrpc.Get(schema, "properties")) {
		path := append(slices.Clip(path), key)
		if mark := jsonrpc.Get(property, "x-mcp-header"); mark != nil {
			header := http.CanonicalHeaderKey(param + jsonrpc.Text(mark))
			primitive := slices.Contains([]string{"string", "integer", "boolean"}, jsonrpc.Text(jsonrpc.Get(property, "type")))
			taken := slices.ContainsFunc(found, func(b binding) bool { return b.header == header })
			if !IsToken(jsonrpc.Text(mark)) || !primitive || taken {
				return nil, false
			}
			found = append(found, binding{header, path})
		}
		if found, ok = collect(found, property, path); !ok {
			return nil, false
		}
	}
	return found, true
}

// IsToken reports whether text may name a header.
func IsToken(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// each visits the headers of a request with the values that they mirror, nil for those that must be absent.
func (t *Tools) each(request *jsonrpc.Message, visit func(header string, value jsonrpc.Raw)) {
	visit(Version, mcp.Meta(request, mcp.MetaVersion))
	visit(Method, jsonrpc.Get(request.Raw, "method"))
	switch request.Method {
	case mcp.MethodReadResource:
		visit(Name, jsonrpc.Get(request.Params, "uri"))
	case mcp.MethodGetPrompt:
		visit(Name, jsonrpc.Get(request.Params, "name"))
	case mcp.MethodCallTool:
		name := jsonrpc.Get(request.Params, "name")
		visit(Name, name)
		known, _ := t.bindings.Load(jsonrpc.Text(name))
		bindings, _ := known.([]binding)
		for _, b := range bindings {
			visit(b.header, jsonrpc.Get(request.Params, b.path...))
		}
	}
}

// Write sets the headers that mirror a modern request.
func (t *Tools) Write(h http.Header, request *jsonrpc.Message) {
	t.each(request, func(header string, value jsonrpc.Raw) {
		if text, ok := spell(value); ok {
			h.Set(header, wrap(text))
		}
	})
}

// Check returns an error if the headers of a modern request contradict its body.
func (t *Tools) Check(h http.Header, request *jsonrpc.Message) (err error) {
	t.each(request, func(header string, value jsonrpc.Raw) {
		want, wanted := spell(value)
		got, readable := unwrap(h.Get(header))
		if value.Kind() == '0' && jsonrpc.SameID(value, jsonrpc.Raw(got)) {
			return
		}
		if err == nil && (!readable || got != want || wanted != (len(h[header]) == 1)) {
			err = jsonrpc.Errorf(mcp.CodeHeaderMismatch, "the %s header is missing, or differs from the body", header)
		}
	})
	return err
}

func spell(value jsonrpc.Raw) (string, bool) {
	switch value.Kind() {
	case '"':
		return jsonrpc.Text(value), true
	case 't', 'f':
		return string(value), true
	case '0':
		n, _ := strconv.ParseFloat(string(value), 64)
		return strconv.FormatFloat(n, 'f', -1, 64), true
	}
	return "", false
}

func wrap(text string) string {
	plain := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if plain && strings.TrimSpace(text) == text && !isWrapped(text) {
		return text
	}
	return wrapOpen + base64.StdEncoding.EncodeToString([]byte(text)) + wrapClose
}

func isWrapped(text string) bool {
	return len(text) >= len(wrapOpen+wrapClose) && strings.HasPrefix(text, wrapOpen) && strings.HasSuffix(text, wrapClose)
}

func unwrap(text string) (string, bool) {
	if !isWrapped(text) {
		return text, true
	}
	data, err := base64.StdEncoding.DecodeString(text[len(wrapOpen) : len(text)-len(wrapClose)])
	return string(data), err == nil
}
