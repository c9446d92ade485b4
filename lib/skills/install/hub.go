package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"ockit/lib/archive/download"
	"ockit/lib/clawhub"
	"ockit/lib/clawhub/registry"
	"ockit/lib/cli"
	"ockit/lib/skills/install/policy"
)

// hubAttempt is an attempt that has settled on a release.
type hubAttempt struct {
	attempt
	client  *registry.Client
	release *registry.Release
}

func (a attempt) fromHub(ctx context.Context, ref clawhub.Ref, baseURL string) (Result, error) {
	h := hubAttempt{attempt: a}
	err := h.resolve(ctx, ref, baseURL)
	var result Result
	switch {
	case err != nil:
	case a.previous != nil && !a.Force && a.previous.version() == h.release.Version && a.Workspace.Exists(a.previous.dir):
		result = a.unchanged()
	default:
		result, err = h.install(ctx)
	}
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", ref, err)
	}
	result.Source, result.Version = ref.String(), h.release.Version
	return result, nil
}

func (h *hubAttempt) resolve(ctx context.Context, ref clawhub.Ref, baseURL string) (err error) {
	// A workspace's files may name any registry. The token is only for the one that the user names.
	own, token := clawhub.BaseURL(h.Registry), ""
	if baseURL = clawhub.BaseURL(cmp.Or(baseURL, own)); baseURL == own {
		token = registry.Token()
	}
	if h.client, err = registry.New(baseURL, token); err != nil {
		return err
	}
	if h.Version != "" {
		h.release, err = h.client.Pinned(ctx, ref, h.Version)
	} else {
		h.release, err = h.client.Latest(ctx, ref, h.Unscanned)
	}
	return err
}

func (h *hubAttempt) label() string {
	return cli.Printable(h.release.Ref.String() + "@" + h.release.Version)
}

// vet heeds the registry's security scan. As in OpenClaw, the registry has judged a release from GitHub in
// resolving it, and ClawHub's official ones need no scan.
func (h *hubAttempt) vet(ctx context.Context) error {
	if h.release.Ref.TrustState == clawhub.NotScanned {
		log.Printf("warning: ClawHub has not scanned %s", h.label())
	}
	if h.release.GitHub != nil || h.release.Official {
		return nil
	}
	verdict, err := h.client.Verdict(ctx, h.release)
	if err != nil || verdict.Risk == registry.Clean {
		return err
	}
	log.Printf("security scan of %s: %s (%s)", h.label(), cli.Printable(verdict.Overview), cli.Printable(verdict.AuditURL))
	switch verdict.Risk {
	case registry.Blocked:
		return errors.New("the registry has blocked this release")
	case registry.Suspicious:
		return h.Confirm(ctx, "The registry finds "+h.label()+" suspicious. Install it anyway?")
	}
	log.Print("warning: the scan is unfinished or out of date")
	return nil
}

func (h *hubAttempt) install(ctx context.Context) (result Result, err error) {
	if err := h.vet(ctx); err != nil {
		return result, err
	}
	opts := download.Options{SHA256: h.SHA256}
	if h.Progress != nil {
		opts.Progress = h.Progress(h.label())
	}
	file, err := h.client.Download(ctx, h.release, opts)
	if err != nil {
		return result, err
	}
	defer file.Close()
	layout, _, err := layOut(ctx, file, cmp.Or(h.release.GitHub, &registry.GitHub{}).Path, clawhub.SkillFileNames)
	if err != nil {
		return result, err
	}
	report, err := h.client.Verification(ctx, h.release)
	if err != nil {
		log.Printf("warning: the files of %s could not be checked against the registry's digests: %v", h.label(), err)
	}
	err = inStage(h.Workspace, func(ctx context.Context, s *stage) (err error) {
		if err = s.build(func(root *os.Root) error { return layout.Unpack(ctx, root) }); err == nil {
			result, err = h.publishRelease(ctx, s, file.Digest, report)
		}
		return err
	})
	return result, err
}

func (h *hubAttempt) publishRelease(ctx context.Context, s *stage, digest download.Digest, report registry.Verification) (Result, error) {
	origin := clawhub.Origin{Registry: h.client.URL, Ref: h.release.Ref, InstalledVersion: h.release.Version}
	origin.Artifact = clawhub.Artifact{Kind: "archive", SHA256: digest.String(), Integrity: digest.Integrity()}
	if err := s.build(clean); err != nil {
		return Result{}, err
	}
	tree, err := h.Workspace.ReadTree(s.newDir())
	if err != nil {
		return Result{}, err
	}
	origin.Files, origin.SourceURL = tree.Files(), report.SourceURL()
	if github := h.release.GitHub; github != nil { // its commit pins it, and the report may be of a later one
		origin.SourceURL = cmp.Or(github.SourceURL, origin.SourceURL)
	} else if err := report.Check(tree); err != nil {
		return Result{}, err
	}
	return h.publish(ctx, s, h.policyRequest(), func() (journal, error) {
		origin.InstalledAt = float64(time.Now().UnixMilli())
		doc, err := origin.Document()
		if err == nil {
			err = h.Workspace.WriteOrigin(s.newDir(), doc)
		}
		return journal{Slug: origin.Slug, Track: true, Entry: clawhub.LockEntry(doc, report.Object)}, err
	})
}

func (h *hubAttempt) policyRequest() policy.Request {
	ref, version := h.release.Ref, h.release.Version
	plain := clawhub.Ref{Slug: ref.Slug, OwnerHandle: ref.OwnerHandle}
	req := policy.Request{
		TargetName: ref.Slug,
		Source:     policy.Source{Kind: "clawhub", Authority: "third-party", Network: true},
		Origin: policy.Origin{
			Type: "clawhub", Registry: h.client.URL, Slug: ref.Slug, OwnerHandle: ref.OwnerHandle, Version: version,
			Reference: ref.RequestedReference, TrustState: ref.TrustState,
		},
		Action: policy.Action{RequestedSpecifier: cmp.Or(ref.RequestedReference, "clawhub:"+plain.String()+"@"+version)},
		Skill:  policy.Install{InstallID: "clawhub"},
	}
	if github := h.release.GitHub; github != nil {
		req.Source.Kind = "git"
		req.Origin.Repo, req.Origin.Path, req.Origin.Commit = github.Repo, github.Path, github.Commit
	} else if h.client.Public() {
		req.Source.Authority = "openclaw"
	}
	if h.release.Official {
		req.Source.Authority = "official"
	}
	return req
}
