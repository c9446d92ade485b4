package skillset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"

	"ockit/lib/hooks"
	"ockit/lib/jsonrpc"
	"ockit/lib/skills/install/policy"
)

// installScope is the context of before_install.
type installScope struct {
	TargetType  string `json:"targetType"`
	RequestKind string `json:"requestKind"`
	Origin      string `json:"origin"`
}

// installEvent is the event of before_install.
type installEvent struct {
	TargetType     string         `json:"targetType"`
	TargetName     string         `json:"targetName"`
	SourcePath     string         `json:"sourcePath"`
	SourcePathKind string         `json:"sourcePathKind"`
	Origin         string         `json:"origin"`
	Request        policy.Action  `json:"request"`
	BuiltinScan    jsonrpc.Raw    `json:"builtinScan"`
	Skill          policy.Install `json:"skill"`
}

// noScan is what OpenClaw sends too: the field outlived its scanner.
const noScan = `{"status":"ok","scannedFiles":0,"critical":0,"warn":0,"info":0,"findings":[]}`

// vet returns nil if the operator's policy and then the plugins let an install go on.
func (s *Set) vet(ctx context.Context, gate policy.Gate, r policy.Request) error {
	if err := gate.Check(ctx, r); err != nil {
		return err
	}
	r.Action.Kind = "skill-install"
	event := installEvent{"skill", r.TargetName, r.SourcePath, "directory", r.Origin.Type, r.Action, jsonrpc.Raw(noScan), r.Skill}
	var said hooks.Install
	if _, err := s.Hooks.Run(ctx, hooks.BeforeInstall, event, installScope{event.TargetType, r.Action.Kind, event.Origin}, &said); err != nil {
		return fmt.Errorf("the install is blocked because the %w", err)
	}
	for _, f := range said.Findings {
		if severity := jsonrpc.Text(jsonrpc.Get(f, "severity")); severity == "warn" || severity == "critical" {
			log.Printf("install of %q: a plugin found %.1000q", r.TargetName, f)
		}
	}
	if said.Block {
		return errors.New(cmp.Or(said.Reason, "Installation blocked by plugin hook"))
	}
	return nil
}
