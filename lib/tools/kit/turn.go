package kit

import (
	"context"

	"ockit/lib/tools"
	"ockit/lib/workspace/skillset"
)

// Tools returns an agent's tools, as the configuration in force has them.
func (k *Kit) Tools(agentID string) (tools.Caller, error) {
	a, err := k.now.Load().agent(agentID)
	if err != nil {
		return nil, err
	}
	return a.tools, nil
}

// Root returns the folder of an agent's workspace, and whether that is on this machine.
func (k *Kit) Root(agentID string) (dir string, local bool, err error) {
	now := k.now.Load()
	a, err := now.agent(agentID)
	if err != nil {
		return "", false, err
	}
	return a.access.Root(), now.remote.Workspaces[a.id] == nil, nil
}

// Skills returns the skills that an agent's model may use.
func (k *Kit) Skills(ctx context.Context, agentID string) ([]skillset.Skill, error) {
	a, err := k.now.Load().agent(agentID)
	if err != nil {
		return nil, err
	}
	snapshot, err := within(ctx, a.space, a.skills.Snapshot)
	if err != nil {
		return nil, err
	}
	return snapshot.Offered(), nil
}
