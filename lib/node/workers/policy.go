package workers

import (
	"errors"
	"fmt"

	"ockit/lib/safefs"
	"ockit/lib/workspace/grants"
)

// ReadPolicy is the Gateway's copy of its read rules for this node.
type ReadPolicy grants.ForNode

// check fails unless each file has a standing grant, by its given path and by its real one.
func (p *ReadPolicy) check(files []string) error {
	if p == nil || p.Policy.PolicyVersion != grants.Version {
		return errors.New("reading skills needs the Gateway's resourceReadPolicy, with policyVersion 2")
	}
	rules := p.Policy.Nodes[p.NodeID]
	granted, err := rules.Compile()
	if err != nil {
		return fmt.Errorf("the Gateway's read policy: %w", err)
	}
	for _, path := range files {
		resolved, err := safefs.RealPath(path)
		switch {
		case err != nil:
			return err
		case resolved != path && !rules.FollowSymlinks:
			return fmt.Errorf("the Gateway's read policy denies %s: it passes through a link, and followSymlinks is off", path)
		case !granted.Read(path) || resolved != path && !granted.Read(resolved):
			return fmt.Errorf("the Gateway's read policy denies %s: see allowReadPaths and denyPaths", resolved)
		}
	}
	return nil
}
