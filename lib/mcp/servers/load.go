package servers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	json "github.com/goccy/go-json/v2"

	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/json5"
	"ockit/lib/jsonl"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/mirror"
	"ockit/lib/mcp/oauth"
	"ockit/lib/mcp/remote"
)

// MaxFileBytes limits a configuration. Claude Code keeps its history in the same file.
const MaxFileBytes = 64 << 20

// Load reads the enabled servers of a file, in the order of their names. The file is JSON5, with the servers
// under "mcpServers" (Claude, Cursor), "servers" (VS Code) or "mcp.servers" (openclaw.json).
// A fault in one entry is that server's Err.
func Load(path string) ([]Server, error) {
	document, getenv, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	here, _ := os.Getwd()
	entries, found := map[string]jsonrpc.Raw{}, false
	for _, key := range [][]string{{"mcp", "servers"}, {"mcp.servers"}, {"servers"}, {"mcpServers"}, {"projects", here, "mcpServers"}} {
		section := jsonrpc.Get(document, key...)
		if section != nil && section.Kind() != '{' {
			return nil, fmt.Errorf("%s: %s must be an object of named servers", path, strings.Join(key, "."))
		}
		found = found || section != nil
		maps.Insert(entries, jsonrpc.Members(section))
	}
	if !found && getenv == nil {
		return nil, fmt.Errorf(`%s: found no "mcpServers", "servers" or "mcp.servers"`, path)
	}
	var list []Server
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if raw := entries[name]; jsonrpc.Get(raw, "disabled").Kind() != 't' && jsonrpc.Get(raw, "enabled").Kind() != 'f' {
			s, err := parseEntry(raw, variables{file: path, getenv: getenv})
			if s.Name = name; err != nil {
				s.Err = fmt.Errorf("%s: %w", path, err)
			}
			list = append(list, s)
		}
	}
	return list, nil
}

// readDocument returns a file as JSON. For one of OpenClaw's it resolves $include, and returns
// the variables that OpenClaw would see.
func readDocument(path string) (document jsonrpc.Raw, getenv func(string) string, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	data, err := jsonl.ReadAll(f, MaxFileBytes)
	if err == nil {
		document, err = json5.ToJSON(data)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	info, err := f.Stat()
	openclaw := jsonrpc.Get(document, "mcp") != nil || info != nil && info.Name() == "openclaw.json" || bytes.Contains(document, []byte(`"$include":`))
	if err != nil || !openclaw || !info.Mode().IsRegular() {
		return document, nil, err
	}
	c, err := config.Read(path)
	if err != nil {
		return nil, nil, err
	}
	err = c.Decode(&document)
	return document, c.Getenv, err
}

// entry is a server in any of the formats.
type entry struct {
	Command          string             `json:"command"`
	Args             []scalar           `json:"args"`
	Env              map[string]*scalar `json:"env"`
	EnvFile          string             `json:"envFile"`
	Cwd              string             `json:"cwd"`
	WorkingDirectory string             `json:"workingDirectory"`
	URL              string             `json:"url"`
	ServerURL        string             `json:"serverUrl"`
	Type             string             `json:"type"`
	Transport        string             `json:"transport"`
	Headers          map[string]scalar  `json:"headers"`
	OAuth            oauthEntry         `json:"oauth"`
	SSLVerify        *bool              `json:"sslVerify"`
	ClientCert       string             `json:"clientCert"`
	ClientKey        string             `json:"clientKey"`
	ToolFilter       mcp.Filter         `json:"toolFilter"`
	IncludeTools     []string           `json:"includeTools"`
	ExcludeTools     []string           `json:"excludeTools"`
	DisabledTools    []string           `json:"disabledTools"`
	ConnectionMs     float64            `json:"connectionTimeoutMs"`
	RequestMs        float64            `json:"requestTimeoutMs"`
}

type oauthEntry struct {
	oauth.Options
	Identity string `json:"identity"`
}

// scalar is text, which people also write as a number or a boolean.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	switch value := jsonrpc.Raw(data); value.Kind() {
	case '"':
		*s = scalar(jsonrpc.Text(value))
	case '0', 't', 'f':
		*s = scalar(value)
	default:
		return errors.New("not text")
	}
	return nil
}

func parseEntry(raw jsonrpc.Raw, v variables) (Server, error) {
	var e entry
	err := jscompat.Parse(raw, &e)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok { // its own text would quote the value
		return Server{}, fmt.Errorf("%s has the wrong type", cmp.Or(strings.Join(slices.Collect(wrong.JSONPointer.Tokens()), "."), "the entry"))
	} else if err != nil {
		return Server{}, err
	}
	for key := range jsonrpc.Members(jsonrpc.Get(raw, "toolFilter")) {
		if key != "include" && key != "exclude" { // ignoring it would leave a tool open
			return Server{}, fmt.Errorf("toolFilter has the unknown key %q", key)
		}
	}
	s := Server{
		Tools: mcp.Filter{
			Allow: slices.Concat(e.ToolFilter.Allow, e.IncludeTools),
			Deny:  slices.Concat(e.ToolFilter.Deny, e.ExcludeTools, e.DisabledTools),
		},
		Startup: time.Duration(max(e.ConnectionMs, 0) * float64(time.Millisecond)),
		Timeout: time.Duration(max(e.RequestMs, 0) * float64(time.Millisecond)),
	}
	switch kind, address := cmp.Or(e.Transport, e.Type), cmp.Or(e.URL, e.ServerURL); {
	case e.Command != "" && (address == "" || kind == "" || kind == "stdio"):
		err = e.local(&s, &v)
	case address != "":
		s.URL, s.SSE = v.expand(address), kind == "sse"
		err = e.remote(&s, &v)
	default:
		err = errors.New(`the entry has neither "command" nor "url"`)
	}
	return s, cmp.Or(v.err, err)
}

func (e entry) local(s *Server, v *variables) error {
	env := map[string]string{}
	if e.EnvFile != "" {
		if err := config.ReadDotenv(v.path(e.EnvFile), env); err != nil {
			return fmt.Errorf("envFile: %w", err)
		}
	}
	for name, value := range e.Env {
		if value != nil {
			env[name] = v.expand(string(*value))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.Env = append(s.Env, name+"="+env[name])
	}
	s.Argv, s.Dir, v.forChild = []string{v.path(e.Command)}, v.path(cmp.Or(e.Cwd, e.WorkingDirectory)), env
	for _, arg := range e.Args {
		s.Argv = append(s.Argv, v.expand(string(arg)))
	}
	return nil
}

func (e entry) remote(s *Server, v *variables) error {
	if e.OAuth.Identity == "per-requester" {
		return errors.New("oauth.identity is per-requester, and only a gateway knows who is asking")
	}
	s.Header, s.OAuth = http.Header{}, e.OAuth.Options
	for name, value := range e.Headers {
		if !mirror.IsToken(name) {
			return fmt.Errorf("%q cannot name a header", name)
		}
		s.Header.Set(name, v.expand(string(value)))
	}
	s.OAuth.ClientID, s.OAuth.ClientSecret = v.expand(s.OAuth.ClientID), v.expand(s.OAuth.ClientSecret)
	s.TLS = TLS{e.SSLVerify != nil && !*e.SSLVerify, v.path(e.ClientCert), v.path(e.ClientKey)}
	_, err := remote.ParseURL(s.URL)
	return err
}
