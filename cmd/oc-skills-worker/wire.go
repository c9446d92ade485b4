package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ockit/lib/cli"
	"ockit/lib/jsonl"
	"ockit/lib/safefs"
	"ockit/lib/skills"
	"ockit/lib/skills/catalog"
	"ockit/lib/skills/finding"
	"ockit/lib/worker"
)

const (
	// maxRequest is OpenClaw's limit on a line of a request, which here bounds every request.
	maxRequest = 12 << 20
	// wireDebounce lets an editor or an install finish before the Gateway is told to read again.
	wireDebounce = 250 * time.Millisecond
)

// host serves the operations of one workspace.
type host struct {
	workspace, home string // absolute and clean
	jail            *safefs.Jail
	// defaults, if set, completes a discovery request that has no plan.
	defaults func(*catalog.DiscoveryRequest) error
}

func newHost(workspace, home string, confine []string) (h host, err error) {
	if h.workspace, err = filepath.Abs(workspace); err != nil {
		return h, err
	}
	if h.home, err = filepath.Abs(home); err != nil {
		return h, err
	}
	h.jail, err = safefs.Confine(confine...)
	return h, err
}

// serve runs an operation on the standard streams. Those that read line by line are listed here.
func (h host) serve(operation string) error {
	in, out := jsonl.NewReader(os.Stdin, maxRequest), jsonl.NewWriter(os.Stdout)
	switch operation {
	case "watch":
		return h.watch(in)
	case "applyRoot":
		return h.applyRoot(dialogue{in, out})
	case "removeSkill":
		return h.removeSkill(dialogue{in, out})
	default:
		return h.serveOne(operation, out)
	}
}

// handler returns the function for an operation that has one request and one reply.
func (h host) handler(operation string) (worker.Handler, error) {
	switch operation {
	case "discovery":
		return typed(h.discovery), nil
	case "readInstructions":
		return typed(h.reader().Instructions), nil
	case "resolveResource":
		return typed(h.resolveResource), nil
	case "readResources":
		return typed(h.readResources), nil
	case "installDependencies":
		return typed(installDependencies), nil
	case "recordSource":
		return typed(h.recordSource), nil
	}
	if strings.HasPrefix(operation, "clawhub") {
		return func(request []byte) (any, error) { return h.tracking(operation, request) }, nil
	}
	return nil, fmt.Errorf("unknown operation %q", operation)
}

func (h host) serveOne(operation string, out *jsonl.Writer) error {
	// This comes before stdin is read, because a mistyped command with two arguments ends up here.
	handle, err := h.handler(operation)
	if err != nil {
		return cli.Hint(err, "three words that start with no command mean WORKSPACE HOME OPERATION; see oc-skills-worker --help")
	}
	request, err := jsonl.ReadAll(os.Stdin, maxRequest)
	if err != nil {
		return err
	}
	reply, err := handle(request)
	if err != nil {
		return err
	}
	return out.Encode(reply)
}

// typed returns the handler that decodes a request for answer.
func typed[Request, Reply any](answer func(Request) (Reply, error)) worker.Handler {
	return func(data []byte) (any, error) {
		var request Request
		if err := worker.ParseObject(data, &request); err != nil {
			return nil, err
		}
		return answer(request)
	}
}

func (h host) reader() skills.Reader { return skills.Reader{Jail: h.jail} }

// admit makes sure that a request has a plan, and that it is for this workspace.
func (h host) admit(request *catalog.DiscoveryRequest) error {
	switch plan := request.SourcePlan; {
	case plan == nil && h.defaults != nil:
		return h.defaults(request)
	case plan == nil:
		return errors.New("the request has no sourcePlan")
	case plan.WorkspaceDir != h.workspace:
		return fmt.Errorf("the request is for the workspace %q, not %q", plan.WorkspaceDir, h.workspace)
	case request.BundledSkillName != nil:
	case plan.Roots == nil: // an empty reply would tell the Gateway that every skill is gone
		return errors.New("the sourcePlan has no roots")
	case slices.ContainsFunc(plan.Roots, func(root catalog.Root) bool { return root.Dir == "" }):
		return errors.New("a root of the sourcePlan has no dir")
	}
	return nil
}

func (h host) discovery(request catalog.DiscoveryRequest) (*catalog.Discovery, error) {
	if err := h.admit(&request); err != nil {
		return nil, err
	}
	if request.AdditionalBins == nil && h.defaults == nil {
		return nil, errors.New("the request has no additionalBins")
	}
	reply, found := h.reader().Discover(request)
	if skipped := warnOf(found...); request.Explain {
		reply.Skipped = skipped
	}
	return reply, nil
}

func (h host) resolveResource(request catalog.ResolveRequest) (skill *catalog.Skill, err error) {
	found, err := h.reader().Resolve(request)
	if err != nil {
		return nil, err
	}
	if warnOf(found); found.Entry != nil {
		skill = &found.Entry.Skill
	}
	return skill, nil
}

// readResources answers null, not an empty list, for a skill that may be missing and is.
func (h host) readResources(request catalog.ResourcesRequest) (files *[]catalog.Resource, err error) {
	bundle, err := h.reader().Bundle(request.Skill.BaseDir, true)
	switch {
	case err == nil:
		files = &bundle.Files
		for _, name := range bundle.LeftOut {
			warn(finding.Bundle.At(0, "left out, to keep the skill's files within the limits").In(filepath.Join(request.Skill.BaseDir, name)))
		}
	case request.AllowMissingRoot && safefs.Missing(err):
		err = nil
	}
	return files, err
}

func (h host) watch(in *jsonl.Reader) error {
	line, err := in.Next()
	if err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	var request struct {
		catalog.DiscoveryRequest
		Available bool `json:"available"` // the caller understands that line
	}
	if err = worker.ParseObject(line, &request); err == nil {
		err = h.admit(&request.DiscoveryRequest)
	}
	if err != nil {
		return err
	}
	watcher := h.reader().Watcher(request.DiscoveryRequest, warn)
	return worker.WireWatch{Scan: watcher.Scan, Debounce: wireDebounce, Announce: true, Available: request.Available}.Serve(in, os.Stdout)
}

// warnOf gives a line on stderr to each skill that is left out or may be misread, and returns the former.
func warnOf(found ...*skills.Found) []*finding.Finding {
	skipped := []*finding.Finding{}
	for _, f := range found {
		if f.Fault != nil {
			skipped = append(skipped, f.Fault)
		}
		for _, note := range f.Notes {
			switch note.Rule {
			case finding.Shadowed:
				skipped = append(skipped, note)
			case finding.Ambiguous:
				warn(note)
			}
		}
	}
	for _, f := range skipped {
		log.Printf("skipped %s: %s", cli.Printable(f.Place()), cli.Printable(f.Message))
	}
	return skipped
}

func warn(f *finding.Finding) {
	log.Printf("%s: %s", cli.Printable(f.Place()), cli.Printable(f.Message))
}
