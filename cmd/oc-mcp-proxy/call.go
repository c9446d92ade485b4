package main

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"ockit/lib/cli"
	"ockit/lib/jsonrpc"
	"ockit/lib/mcp"
	"ockit/lib/mcp/hub"
	"ockit/lib/mcp/servers"
)

type callCmd struct {
	Name     string   `arg:"" help:"The tool; or the prompt, or the resource's URI."`
	Args     []string `arg:"" optional:"" sep:"none" help:"A JSON object, @FILE or - for one, key=value, or key:=JSON."`
	Prompt   bool     `xor:"kind" help:"Get a prompt."`
	Resource bool     `xor:"kind" help:"Read a resource."`
	JSON     bool     `help:"Print the result as the server wrote it."`
}

func (callCmd) Help() string {
	return `A value after key= is text if the tool's schema allows text, and otherwise JSON.

  oc-mcp-proxy call read_text_file path=README.md head=5 -- mcp-server-filesystem .
  oc-mcp-proxy call files__search_files '{"path":".","pattern":"*.go"}' --config .mcp.json
  oc-mcp-proxy call --resource file:///notes.md --url http://127.0.0.1:8080/mcp`
}

func (c callCmd) Run(root *commands) error {
	if c.Resource && len(c.Args) > 0 {
		return cli.Usagef("a resource takes no arguments")
	}
	args, err := parseArguments(c.Args, cmp.Or(int(root.MaxFrame), mcp.DefaultMaxFrame))
	if err != nil {
		return err
	}
	t, err := root.resolve(cli.IsTerminal(os.Stderr))
	if err != nil {
		return err
	}
	owns := func(s servers.Server) bool { return strings.HasPrefix(c.Name, hub.Prefix(s.Name)) }
	if t.several && !c.Resource && slices.ContainsFunc(t.Servers, owns) { // the others need not start
		t.Servers = slices.DeleteFunc(t.Servers, func(s servers.Server) bool { return !owns(s) })
	}
	return session(t, func(ctx context.Context, client *mcp.Client) error {
		request, err := c.request(ctx, client, args)
		if err != nil {
			return err
		}
		var progress func(*jsonrpc.Message)
		if cli.IsTerminal(os.Stderr) {
			progress = printProgress
		}
		// Asked for even when not shown, because progress restarts the timeout.
		response, err := client.Forward(ctx, request.With(request.ID, "params", "_meta", "progressToken"), progress)
		if err != nil {
			return err
		}
		if response.Error != nil {
			return describe(response)
		}
		return c.print(response.Result)
	})
}

func (c callCmd) request(ctx context.Context, client *mcp.Client, args argumentList) (*jsonrpc.Message, error) {
	id := jsonrpc.Number(0)
	if c.Resource {
		return jsonrpc.Request(id, mcp.MethodReadResource, jsonrpc.Set(nil, jsonrpc.Quote(c.Name), "uri")), nil
	}
	method, object := mcp.MethodGetPrompt, args.object // a prompt's arguments are all text
	if !c.Prompt {
		var err error
		if object, err = args.typed(ctx, client, c.Name); err != nil {
			return nil, err
		}
		method = mcp.MethodCallTool
	}
	return jsonrpc.Request(id, method, jsonrpc.Set(jsonrpc.Encode(mcp.ToolCall{Name: c.Name}), object, "arguments")), nil
}

// describe words an error response for a person.
func describe(response *jsonrpc.Message) error {
	if response.Cause != nil {
		return response.Cause
	}
	text := fmt.Sprintf("%v (error %d) %s", response.Err(), response.Code(), []byte(jsonrpc.Get(response.Error, "data")))
	return errors.New(printable(strings.TrimSpace(text)))
}

func printProgress(m *jsonrpc.Message) {
	done := strings.TrimSuffix(fmt.Sprintf("%s/%s", []byte(jsonrpc.Get(m.Params, "progress")), []byte(jsonrpc.Get(m.Params, "total"))), "/")
	log.Print(cli.Printable(done + " " + jsonrpc.Text(jsonrpc.Get(m.Params, "message"))))
}

func (c callCmd) print(result jsonrpc.Raw) (err error) {
	out := cli.Stdout()
	switch {
	case c.JSON:
		printJSON(out, result)
	case mcp.IsError(result):
		return errors.New(printable(cmp.Or(strings.Join(texts(result), "\n"), c.Name+" failed")))
	case c.Resource:
		err = printContents(out, result)
	default:
		for _, text := range texts(result) {
			printLine(out, text)
		}
	}
	if err == nil && mcp.IsError(result) {
		err = cli.Status(cli.ExitFailure)
	}
	return cmp.Or(out.Flush(), err)
}

// texts returns the blocks of a tool's result or a prompt: text as it is, and anything else as JSON.
func texts(result jsonrpc.Raw) (found []string) {
	blocks := slices.Collect(jsonrpc.Elements(jsonrpc.Get(result, "content")))
	for message := range jsonrpc.Elements(jsonrpc.Get(result, "messages")) {
		blocks = append(blocks, jsonrpc.Get(message, "content"))
	}
	for _, block := range blocks {
		if jsonrpc.Text(jsonrpc.Get(block, "type")) == "text" {
			found = append(found, jsonrpc.Text(jsonrpc.Get(block, "text")))
		} else {
			found = append(found, string(block))
		}
	}
	if structured := jsonrpc.Get(result, "structuredContent"); found == nil && structured != nil {
		return []string{string(structured)}
	}
	return found
}

// printContents gives a pipe a resource's exact bytes.
func printContents(out *cli.Output, result jsonrpc.Raw) error {
	for content := range jsonrpc.Elements(jsonrpc.Get(result, "contents")) {
		blob, text := jsonrpc.Get(content, "blob"), jsonrpc.Text(jsonrpc.Get(content, "text"))
		data, err := base64.StdEncoding.DecodeString(jsonrpc.Text(blob))
		switch {
		case err != nil:
			return fmt.Errorf("the resource's blob: %w", err)
		case !out.Terminal:
			_, _ = out.WriteString(text)
			_, _ = out.Write(data)
		case blob != nil:
			return cli.Hint(errors.New("the resource is binary"), "redirect it to a file, or use --json")
		default:
			printLine(out, text)
		}
	}
	return nil
}

func printJSON(out *cli.Output, value jsonrpc.Raw) {
	if out.Terminal {
		value = value.Clone()
		_ = value.Indent() // it is valid, and keeps its numbers and order
	}
	_, _ = out.Write(value)
	_ = out.WriteByte('\n')
}

func printLine(out *cli.Output, text string) {
	if out.Terminal {
		text = printable(text)
	}
	_, _ = out.WriteString(text)
	if !strings.HasSuffix(text, "\n") {
		_ = out.WriteByte('\n')
	}
}

// printable keeps a server's text from driving the terminal.
func printable(text string) string {
	return cli.Harmless(strings.ReplaceAll(text, "\r\n", "\n"))
}
