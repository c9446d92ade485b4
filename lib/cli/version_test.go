package cli

import "testing"

type pinCmd struct{ Version string }

func (*pinCmd) Run() error { return nil }

func TestACommandMayHaveItsOwnVersionFlag(t *testing.T) {
	var grammar struct {
		Pin pinCmd `cmd:""`
	}
	err := Program{Name: "test", Commands: &grammar}.run([]string{"pin", "--version", "1.2"})
	if err != nil || grammar.Pin.Version != "1.2" {
		t.Errorf("version %q, error %v", grammar.Pin.Version, err)
	}
}
