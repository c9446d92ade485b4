package main

import (
	"fmt"
	"os"

	"ockit/lib/config"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
	"ockit/lib/worker"
)

// filesCmd serves the forms that both workers share.
type filesCmd struct {
	worker.Flags
	settings
}

func (c *filesCmd) Run() error {
	h, err := newHost(c.Workspace, os.Getenv("HOME"), c.Confine)
	if err != nil {
		return err
	}
	h.defaults = func(request *catalog.DiscoveryRequest) error { return c.complete(request, h) }
	service := worker.Service{Root: h.workspace, Handle: h.handle}
	if c.WatchFiles {
		var request catalog.DiscoveryRequest
		if err := h.admit(&request); err != nil {
			return err
		}
		watcher := h.reader().Watcher(request, warn)
		service.Scan, service.Skill = watcher.Scan, watcher.Namer()
	}
	return c.Serve(service)
}

// complete gives a request the roots and limits of a Gateway on this machine. A confined worker reads no
// configuration of its own accord, and so has only the workspace's roots.
func (c *filesCmd) complete(request *catalog.DiscoveryRequest, h host) error {
	request.SourcePlan = catalog.WorkspacePlan(h.workspace)
	if h.jail == nil || c.Config != "" {
		cfg, err := c.load()
		if err != nil {
			return err
		}
		request.SourcePlan = catalog.GatewayPlan(h.workspace, cfg, cfg.Agent(c.Agent))
		if request.Limits == (config.SkillLimits{}) {
			request.Limits = cfg.Skills.Limits
		}
	}
	for _, dir := range c.ExtraPath {
		root := catalog.Root{Dir: safefs.Abs(h.workspace, dir), Source: catalog.SourceExtra, Tier: catalog.TierExtra}
		request.SourcePlan.Roots = append(request.SourcePlan.Roots, root)
	}
	return nil
}

// handle answers a request that names its own operation.
func (h host) handle(request []byte) (any, error) {
	var head struct {
		Operation string `json:"operation"`
	}
	if err := worker.ParseObject(request, &head); err != nil {
		return nil, err
	}
	switch head.Operation {
	case "watch", "applyRoot", "removeSkill":
		return nil, fmt.Errorf("%s needs a process of its own: run WORKSPACE HOME %[1]s", head.Operation)
	}
	handle, err := h.handler(head.Operation)
	if err != nil {
		return nil, err
	}
	return handle(request)
}
