package registrations

import (
	"os"
	"testing"

	"ockit/lib/clitest"
	"ockit/lib/gateway/gatewaytest"
	"ockit/lib/plugin/goplugin"
	"ockit/lib/plugin/host/hosttest"
)

func faraway(api *goplugin.API) {
	api.Register("registerAgentWorkspaceAccess", os.Getenv("HOME")+"/../"+text(api.PluginConfig, "folder"))
}

func TestLocalFolderNeverStandsInForADeclaredWorkspace(t *testing.T) {
	t.Parallel()
	folder := hosttest.Folder(t, "faraway", "")
	declaring := func(name string) clitest.Files {
		return configured(`{"plugins": {"entries": {"faraway": {"config": {"folder": "`+name+`"}}}}}`, folder)
	}
	g := gatewaytest.Start(t, declaring("ws"))
	appendNote := func() string {
		_, answer := g.Tool("memory_append", `{"text":"a note"}`)
		return answer
	}
	wantParts(t, appendNote(), "WORKSPACE_ACCESS_UNAVAILABLE", "plugin faraway")

	clitest.Write(t, folder, clitest.Files{"openclaw.plugin.json": "broken"})
	g.Operator().Must("plugins.reload", `{}`)
	wantParts(t, appendNote(), "WORKSPACE_ACCESS_UNAVAILABLE")
	if files := clitest.Read(t, g.Root+"/ws"); len(files) != 1 {
		t.Errorf("the folder was written to: %v", files)
	}

	folder = hosttest.Folder(t, "faraway", "")
	g.Reconfigure(declaring("another")["openclaw.json"])
	wantParts(t, appendNote(), `"ok":true`)
}
