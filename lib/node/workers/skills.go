package workers

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/wire"
	"ockit/lib/workspace"
)

// noInstallReply is the worker's own way to fail, whose message the Gateway shows to its user.
const noInstallReply = `{"ok":false,"message":"this node installs dependencies only when run with --allow-install","stdout":"","stderr":"","code":null}` + "\n"

// Skills is workspace.skills.
func (s *Service) Skills(ctx context.Context, p Params, stream *wire.Stream) (Done, error) {
	w, err := s.workspace(p)
	if err != nil {
		return Done{}, err
	}
	if p.ReadPolicy != nil {
		s.policy.Store(p.ReadPolicy)
	}
	exposed, err := s.admitSkills(w, p)
	switch {
	case err != nil:
		return Done{}, err
	case p.Watch:
		return Done{}, watch(ctx, w, workspace.Skills, p, stream)
	}
	return answer(ctx, p, stream, func() ([]byte, error) {
		if p.Operation == workspace.OpInstall && !s.AllowInstall {
			return []byte(noInstallReply), nil
		}
		reply, err := w.Skills(ctx, p.Operation, p.Request)
		if err != nil || exposed == nil {
			return reply, err
		}
		files, err := exposed(reply)
		if err != nil {
			return nil, err
		}
		return reply, p.ReadPolicy.check(files)
	})
}

// exposure lists the files whose content a reply holds. The Gateway could not know them in advance,
// so it sends its read policy along for the node to apply.
type exposure func(reply []byte) ([]string, error)

// admitSkills checks a request. The exposure is nil if the request itself names all that is read.
func (s *Service) admitSkills(w *workspace.Local, p Params) (exposure, error) {
	var r struct {
		catalog.InstructionsRequest
		catalog.ResolveRequest
		catalog.ResourcesRequest
	}
	if err := parseRequest(p, &r); err != nil {
		return nil, err
	}
	if p.Watch != (p.Operation == "watch") {
		return nil, errors.New(`"watch" must be true for the operation "watch" and for no other`)
	}
	switch p.Operation {
	case "watch", workspace.OpInstall:
		return nil, nil //nolint:nilnil // these expose no file
	case "discovery":
		return discoveredFiles, nil // the worker skips the roots and links that lead outside
	case "readInstructions":
		return nil, s.checkSkillPath(w, r.FilePath)
	case "resolveResource":
		if r.Path != filepath.Clean(r.Path) { // its folder would be open to interpretation
			return nil, fmt.Errorf("path %q is not in its simplest form", r.Path)
		}
		return nil, s.checkSkillPath(w, filepath.Join(filepath.Dir(r.Path), catalog.FileName))
	case "readResources":
		if err := checkPath(w, r.Skill.BaseDir); err != nil && !errors.Is(err, errLinked) { // the policy judges links
			return nil, err
		}
		return func(reply []byte) ([]string, error) { return resourceFiles(safefs.Join(w.Dir, r.Skill.BaseDir), reply) }, nil
	}
	return nil, fmt.Errorf("unknown skills operation %q", p.Operation)
}

// checkSkillPath lets a linked skill be read if a discovery may report it. The request brings no policy,
// so that of the last discovery decides.
func (s *Service) checkSkillPath(w *workspace.Local, path string) error {
	err := checkPath(w, path)
	if policy := s.policy.Load(); policy != nil && errors.Is(err, errLinked) {
		return policy.check([]string{safefs.Join(w.Dir, path)})
	}
	return err
}

func discoveredFiles(reply []byte) (files []string, err error) {
	// Only the paths of a catalog.Discovery: the rest is nine tenths of the reply.
	type entry struct {
		Skill struct {
			FilePath string `json:"filePath"`
		} `json:"skill"`
	}
	var found struct {
		Entries          []entry        `json:"entries"`
		ExecutionEntries []entry        `json:"executionEntries"`
		Status           catalog.Status `json:"status"`
	}
	err = jscompat.Parse(reply, &found)
	for _, e := range append(found.Entries, found.ExecutionEntries...) {
		files = append(files, e.Skill.FilePath)
	}
	for _, f := range found.Status.Files {
		if f.SkillCard != nil && f.SkillCard.Content != nil {
			files = append(files, f.SkillCard.Path)
		}
	}
	return files, err
}

func resourceFiles(dir string, reply []byte) (files []string, err error) {
	var resources []struct {
		Path string `json:"path"`
	}
	err = jscompat.Parse(reply, &resources)
	for _, r := range resources {
		files = append(files, filepath.Join(dir, r.Path))
	}
	return files, err
}
