package skillset

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/jscompat"
	"ockit/lib/jsonrpc"
	"ockit/lib/proc"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/install/policy"
	"ockit/lib/workspace"
)

// fetched is a skill in a scratch workspace on the gateway.
type fetched struct {
	Slug      string `json:"slug"`
	Version   string `json:"version"`
	TargetDir string `json:"targetDir"`

	fromHub              bool
	origin, verification jsonrpc.Raw
}

// fetch has the skills worker download, verify and unpack a skill. It gets an empty configuration,
// because the policy is asked later, when the host has said whether this is an update.
func (s *Set) fetch(ctx context.Context, p InstallParams, stage string) (*fetched, error) {
	argv, err := workspace.ResolveWorkspaceWorkerArgv(workspace.Skills)
	if err != nil {
		return nil, err
	}
	f, empty := &fetched{fromHub: p.Source == "clawhub"}, filepath.Join(stage, "openclaw.json")
	argv = append(argv, "install", "--json", "--config", empty)
	switch {
	case f.fromHub && p.Slug != "" && !filepath.IsAbs(p.Slug):
		argv = append(argv, "--version="+p.Version, "--", stage, p.Slug)
	case p.Source == "git" && p.Spec != "" && !strings.HasPrefix(p.Spec, "git:"): // or it might be taken for another kind
		argv = append(argv, "--as="+p.Slug, "--", stage, "git:"+p.Spec)
	case p.Source == "path" && filepath.IsAbs(p.Spec), p.Source == "git" && p.Spec != "":
		argv = append(argv, "--as="+p.Slug, "--", stage, p.Spec)
	default:
		return nil, workspace.Refuse(`source must be "clawhub" with a slug, "path" with an absolute spec, or "git" with a spec`)
	}
	if err := os.WriteFile(empty, []byte("{}"), 0o600); err != nil {
		return nil, err
	}
	output, err := workspace.RunWorker(ctx, proc.Command{Argv: argv, Env: s.fetchEnv(), Dir: stage})
	if err == nil {
		err = jscompat.Parse(output, f)
	}
	if err != nil {
		return nil, err
	}
	return f, f.readTracking(stage)
}

// fetchEnv adds what .env and env.vars say of the registry, or a skill of a private one would be sought in public.
func (s *Set) fetchEnv() []string {
	env := workspace.Environ()
	for _, name := range []string{"OPENCLAW_CLAWHUB_URL", "CLAWHUB_URL", "CLAWHUB_TOKEN", "CLAWHUB_AUTH_TOKEN"} {
		if value := s.cfg.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (f *fetched) readTracking(stage string) (err error) {
	if !f.fromHub {
		f.origin, err = os.ReadFile(filepath.Join(f.TargetDir, catalog.SourceOriginFile))
		return err
	}
	origin, originErr := os.ReadFile(filepath.Join(f.TargetDir, ".clawhub", "origin.json"))
	lock, lockErr := os.ReadFile(filepath.Join(stage, ".clawhub", "lock.json"))
	f.origin, f.verification = origin, jsonrpc.Get(lock, "skills", f.Slug, "verification")
	return cmp.Or(originErr, lockErr)
}

// policyRequest describes the skill by its tracking.
func (f *fetched) policyRequest(mode string) policy.Request {
	text := func(path ...string) string { return jsonrpc.Text(jsonrpc.Get(f.origin, path...)) }
	r := policy.Request{
		TargetName: f.Slug, SourcePath: f.TargetDir,
		Source: policy.Source{Kind: "local-path", Authority: "user", Mutable: true},
		Origin: policy.Origin{Type: text("source"), Spec: text("spec"), Commit: text("git", "commit"), Ref: text("git", "ref")},
		Action: policy.Action{Mode: mode, RequestedSpecifier: text("spec")},
	}
	if r.Origin.Type == "git" {
		r.Source = policy.Source{Kind: "git", Authority: "third-party", Mutable: !strings.EqualFold(r.Origin.Ref, r.Origin.Commit), Network: true}
	} else if f.fromHub {
		r.Source = policy.Source{Kind: "clawhub", Authority: "third-party", Network: true}
		r.Origin = policy.Origin{
			Type: "clawhub", Registry: text("registry"), Slug: f.Slug, OwnerHandle: text("ownerHandle"), Version: f.Version,
			Reference: text("requestedReference"), TrustState: text("trustState"),
		}
		r.Action.RequestedSpecifier = cmp.Or(r.Origin.Reference, "clawhub:"+strings.TrimPrefix("@"+r.Origin.OwnerHandle+"/"+f.Slug, "@/")+"@"+f.Version)
	}
	r.Skill.InstallID = r.Origin.Type
	return r
}
