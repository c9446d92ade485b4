package host

import (
	"slices"
	"strings"
	"testing"

	"ockit/lib/codemode"
	"ockit/lib/jsonrpc"
)

func TestNames(t *testing.T) {
	var commands []Command
	for _, name := range []string{"my-tool", "my_tool", "text", "2fa", "class", "__openclawX", "é"} {
		commands = append(commands, Command{Name: name})
	}
	var got []string
	for _, tool := range commandTools(commands) {
		got = append(got, tool.Name+"="+tool.CallableName)
	}
	taken := names{}
	for _, name := range []string{"read_file", "Read-File", "delete", "9lives", "好", "getURL", "__proto__", "constructor"} {
		got = append(got, taken.member(name, "tool"))
	}
	const want = "é=_ class=class_ee3df9bb my_tool=my_tool my-tool=my_tool_f2b92581 text=text_75f1813b 2fa=tool_2fa __openclawX=tool___openclawX " +
		"readFile readFile2 delete2 lives tool getURL proto constructor2"
	if line := strings.Join(got, " "); line != want {
		t.Errorf("got %s", line)
	}
}

func TestRank(t *testing.T) {
	var tools []*tool
	for _, line := range []string{
		"MCP.fs.readFile read_file Reads a file.", "MCP.fs.writeFile write_file Writes a file, which it may first read.",
		"MCP.fs.listDirectory list_directory Lists the files of a folder.", "MCP.crm.listInvoices list-invoices 列出发票", "Echo Echo Loud.", "echo echo Soft.",
	} {
		fields := strings.SplitN(line, " ", 3)
		tools = append(tools, &tool{binding: binding{CallableName: fields[0], Name: fields[1], Description: fields[2]}})
	}
	for query, want := range map[string]string{
		"echo": "echo", "ECHO": "Echo echo", "mcp.fs.writefile": "write_file", "reading": "read_file write_file",
		"directories": "list_directory", "list invoice": "list-invoices list_directory", "发票": "list-invoices", "zebra": "", "": "",
	} {
		var got []string
		for _, hit := range rank(slices.Clone(tools), query) {
			got = append(got, hit.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, want %s", query, got, want)
		}
	}
}

// Whatever the sizes, a result stays within the limit, and cuts only what does not fit.
func TestResultsFit(t *testing.T) {
	const limit = 1024
	sizes := []int{0, 10, 200, 245, 250, 255, 480, 500, 510, 520, 3000}
	for _, outputs := range sizes {
		for _, values := range sizes {
			for _, form := range []string{`"%"`, `["%"]`} {
				tr, saved := transcript{limit: limit, all: codemode.NoOutput}, &store{room: 1 << 20}
				entry := `[{"type":"text","text":"` + strings.Repeat("é", outputs) + `"}]`
				tr.add(codemode.Output{Count: 1, Source: codemode.Capture(entry, len(entry), limit)})
				text := strings.Replace(form, "%", strings.Repeat(`\"`, values), 1)
				var r Result
				tr.fit(&r, new(codemode.Capture(text, len(text), 1<<20)), saved)
				output := jsonrpc.Encode(r.Output)
				whole := string(output) == entry && string(r.Value) == text
				if len(output)+len(r.Value) > limit || whole != (len(entry)+len(text) <= limit) {
					t.Errorf("%d and %d bytes became %s and %s", len(entry), len(text), output, r.Value)
				}
				if stored, _ := saved.load(jsonrpc.Text(jsonrpc.Get(r.Value, "reference", "id"))); form[0] == '[' && string(r.Value) != text && string(stored) != text {
					t.Errorf("%d and %d bytes: the value is lost: %s", len(entry), len(text), r.Value)
				}
			}
		}
	}
}
