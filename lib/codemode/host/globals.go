package host

import (
	_ "embed"
	"strings"
	"sync"

	"ockit/lib/codemode"
	"ockit/lib/jsonrpc"
)

//go:embed results.d.ts
var resultsDeclaration string

// A binding is what a cell knows of a tool.
type binding struct {
	CallableName string `json:"callableName"`
	Name         string `json:"name"`
	Label        string `json:"label,omitzero"`
	Description  string `json:"description"`
	Source       string `json:"source"`
	Input        string `json:"input,omitzero"`
	// The rest is for an MCP tool.
	NamespaceID string   `json:"namespaceId,omitzero"`
	Path        []string `json:"path,omitzero"` // from the server's identifier on
	APIPath     string   `json:"apiPath,omitzero"`
}

// A tool is a command, or an operation of an MCP server.
type tool struct {
	binding
	command   string
	operation operation
	input     jsonrpc.Raw // schemas
	output    jsonrpc.Raw

	indexed sync.Once
	index   map[string]int
}

// method returns the name of an MCP tool within its server, such as "readFile" or "resources.list".
func (t *tool) method() string { return strings.Join(t.Path[1:], ".") }

// An apiFile is a file of declarations. That of a Server is made when it is read.
type apiFile struct {
	Path        string `json:"path"`
	Description string `json:"description,omitzero"`
	Content     string `json:"content,omitzero"`
	Bytes       int    `json:"bytes,omitzero"`
	Server      string `json:"server,omitzero"`
}

// A scope describes a value in a namespace, for the controller to build.
type scope struct {
	Kind    string   `json:"kind"` // "object", "function", "value" or "lazy"
	Entries [][2]any `json:"entries,omitzero"`
	Path    []string `json:"path,omitzero"`
	Value   string   `json:"value,omitzero"`
}

func (s *scope) add(key string, member *scope) { s.Entries = append(s.Entries, [2]any{key, member}) }

func function(path ...string) *scope { return &scope{Kind: "function", Path: path} }

type namespace struct {
	ID         string `json:"id"`
	GlobalName string `json:"globalName"`
	Scope      *scope `json:"scope"`
}

// describeGlobals returns what the controller needs. It names the servers, but none of their tools.
func (h *Host) describeGlobals() codemode.Globals {
	var bindings []binding
	for _, t := range h.commands {
		bindings = append(bindings, t.binding)
	}
	files := []apiFile{{"results.d.ts", "JSON kept for later cells.", resultsDeclaration, len(resultsDeclaration), ""}}
	var namespaces []namespace
	if len(h.servers) > 0 {
		root, index := &scope{Kind: "object"}, h.indexHeader()
		files = append(files, apiFile{"mcp/index.d.ts", "The MCP servers.", index, len(index), ""})
		for _, s := range h.servers {
			root.add(s.id, &scope{Kind: "lazy"})
			files = append(files, apiFile{Path: s.apiPath(), Description: "The tools of the MCP server " + s.Name + ".", Server: s.id})
		}
		root.add("$api", function("$api"))
		namespaces = append(namespaces, namespace{"mcp", "MCP", root})
	}
	return codemode.Globals{
		Catalog: jsonrpc.Encode(bindings), Namespaces: jsonrpc.Encode(namespaces), APIFiles: jsonrpc.Encode(files),
		FullConsole: h.emit != nil,
	}
}
