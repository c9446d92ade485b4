package node

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"strings"
	"unicode"

	"ockit/lib/jscompat"
)

// guide tells the user what to do on the Gateway's machine, each thing once.
type guide struct {
	config    string
	shown     bool
	requestID string
}

// devicePending is called for each refusal of the device. A request expires, and the next has a new id.
func (g *guide) devicePending(requestID string) {
	if strings.ContainsFunc(requestID, func(r rune) bool { return r != '-' && !unicode.In(r, unicode.Letter, unicode.Digit) }) {
		requestID = "" // the user will paste it into a shell
	}
	approve := "openclaw devices approve " + cmp.Or(requestID, "REQUEST_ID")
	if !g.shown {
		g.show("Approve this device:\n\n    " + approve)
	} else if requestID != g.requestID {
		log.Print("to approve this device: ", approve)
	}
	g.requestID = requestID
}

// commandsPending is called when a Gateway that has never used the node admits it.
// Only the operator can see whether anything is still to do.
func (g *guide) commandsPending() {
	if !g.shown {
		g.show()
	}
}

func (g *guide) show(deviceStep ...string) {
	g.shown = true
	steps := slices.Concat(
		[]string{"Merge this into ~/.openclaw/openclaw.json. The Gateway reloads it.\n\n" + g.config},
		deviceStep,
		[]string{"Approve the node's commands, if they are listed:\n\n    openclaw nodes pending\n    openclaw nodes approve REQUEST_ID"},
	)
	var text strings.Builder
	for i, step := range steps {
		fmt.Fprintf(&text, "%d. %s\n\n", i+1, step)
	}
	text.WriteString("If that gateway is \"oc-gateway serve\", list and approve with \"oc-gateway pair\".\n")
	log.Printf("leave this running, and do the following on the Gateway's machine\n\n%s", &text)
}

const configTemplate = `    {
      gateway: { nodes: { commands: { allow: %[1]s } } },
      plugins: { entries: { "file-transfer": { enabled: true, config: {
        policyVersion: 2,
        workspaces: { // by agent id
%[2]s        },
        nodes: { %[3]q: {
          ask: "off",
          allowReadPaths: %[4]s,
          allowWritePaths: %[5]s,
        } },
      } } } },
    }`

// gatewayConfig returns the JSON5 with which a Gateway uses this node, and grants no more than the node does.
func (n *node) gatewayConfig() string {
	var workspaces strings.Builder
	var read, write []string
	for i, dir := range n.Workspaces {
		agent := "main"
		if i > 0 {
			agent = fmt.Sprint("agent", i+1)
		}
		fmt.Fprintf(&workspaces, "          %s: { nodeId: %q, remoteRoot: %s },\n", agent, n.device.ID(), literal(dir))
		if !n.ReadOnly {
			write = append(write, escapeGlob(dir), escapeGlob(dir)+"/**")
		}
	}
	for _, dir := range slices.Concat(n.Workspaces, n.AllowRead) {
		read = append(read, escapeGlob(dir), escapeGlob(dir)+"/**")
	}
	return fmt.Sprintf(configTemplate, literal(n.declared()), &workspaces, n.device.ID(), literal(read), literal(write))
}

func literal(v any) []byte {
	text, _ := jscompat.Stringify(v) // strings always encode
	return text
}

// escapeGlob returns a pattern for path. Minimatch expands braces before it reads brackets,
// and the Gateway takes a backslash for a slash, so only "?" can stand for those.
func escapeGlob(path string) string {
	return strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", "(", "[(]", "{", "?", `\`, "?").Replace(path)
}
