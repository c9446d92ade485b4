package skillset

import (
	"cmp"
	"slices"

	"ockit/lib/skills/catalog"
)

// options returns the skill's recipes that suit the workspace's host.
func (s *Snapshot) options(k Skill) []catalog.Option {
	return catalog.Options(cmp.Or(k.Metadata, &catalog.Metadata{}).Install, s.Runtime.Platform)
}

// preferred returns those of its options that OpenClaw would offer there.
func (s *Snapshot) preferred(k Skill) []catalog.Option {
	hasBrew := slices.Contains(s.Runtime.Bins, "brew")
	return catalog.Preferred(s.options(k), hasBrew, *cmp.Or(s.Config.Skills.Install.PreferBrew, new(true)))
}
