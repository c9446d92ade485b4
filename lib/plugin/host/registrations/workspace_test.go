package registrations

import (
	"fmt"
	"os"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

// faraway declares whatever the file "declared" names, so its answer can change while its cache is current.
func faraway(api *goplugin.API) {
	home := os.Getenv("HOME")
	name, _ := os.ReadFile(home + "/declared") // the test fails without it
	api.Register("registerAgentWorkspaceAccess", home+"/../"+string(name))
}

func TestLocalFolderNeverStandsInForADeclaredWorkspace(t *testing.T) {
	t.Parallel()
	folder := hosttest.Folder(t, "faraway", "")
	files := configured("", folder)
	files["home/declared"] = "another"
	g := gatewaytest.Start(t, files)
	appendNote := func(text string) string {
		_, answer := g.Tool("memory_append", `{"text":"`+text+`"}`)
		return answer
	}
	wantParts(t, appendNote("kept"), `"ok":true`)

	g.Stop()
	g.Write(clitest.Files{"home/declared": "ws"})
	g.Launch()
	wantParts(t, appendNote("astray"), "WORKSPACE_ACCESS_UNAVAILABLE", "plugin faraway")

	g.Stop()
	clitest.Write(t, folder, clitest.Files{"openclaw.plugin.json": "broken"})
	g.Launch()
	wantParts(t, g.Operator().Must("plugins.status", `{}`), `"state":"error"`)
	wantParts(t, appendNote("astray"), "WORKSPACE_ACCESS_UNAVAILABLE")
	clitest.Has(t, fmt.Sprint(clitest.Read(t, g.Root+"/ws")), "kept", "!astray")
}
