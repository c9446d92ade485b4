package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ockit/lib/json5"
	"ockit/lib/plugin"
	"ockit/lib/plugin/finding"
	"ockit/lib/safefs"
)

const (
	baselineVersion = 1
	// MaxBaselineBytes is the largest baseline that is read.
	MaxBaselineBytes = 16 << 20
)

// ErrNewerBaseline is wrapped by the error for a baseline of a later format.
var ErrNewerBaseline = errors.New("needs a newer oc-inspect")

// A Baseline is what some plugins once registered. It has no paths or versions, so it suits a repository.
type Baseline struct {
	Version int                 `json:"version"`
	Mode    plugin.Mode         `json:"mode"`
	Plugins map[string][]string `json:"plugins"` // the sorted facts, by id
}

// NewBaseline records reports.
func NewBaseline(mode plugin.Mode, reports []*Report) *Baseline {
	b := &Baseline{baselineVersion, mode, map[string][]string{}}
	for _, r := range reports {
		b.Plugins[r.Plugin.ID] = r.facts()
	}
	return b
}

func (r *Report) facts() []string {
	facts := append([]string{"status " + string(r.Plugin.Status)}, r.Registrations...)
	for _, capability := range r.Capabilities {
		for _, id := range capability.IDs {
			facts = append(facts, "capability "+capability.Kind+" "+id)
		}
	}
	for _, server := range r.MCPServers {
		facts = append(facts, "mcpServer "+server.Name)
	}
	slices.Sort(facts)
	return facts
}

// ReadBaseline reads the file at path, which must be for mode.
func ReadBaseline(path string, mode plugin.Mode) (*Baseline, error) {
	data, err := anywhere.ReadFile(path, safefs.Follow, MaxBaselineBytes)
	if err != nil {
		return nil, err
	}
	var b Baseline
	var head struct { // of a later format, only this may fit
		Version int `json:"version"`
	}
	switch err = cmp.Or(json5.Unmarshal(data, &head), json5.Unmarshal(data, &b)); {
	case head.Version > baselineVersion:
		err = fmt.Errorf("it has version %d, which %w", head.Version, ErrNewerBaseline)
	case err != nil:
	case b.Version == 0:
		err = errors.New("it is not a baseline")
	case b.Mode != mode:
		err = fmt.Errorf("it was written with --mode %s", b.Mode)
	default:
		return &b, nil
	}
	return nil, fmt.Errorf("baseline %s: %w", path, err)
}

// Compare adds a finding to each report that differs from b, and a report for each plugin that is gone.
func (b *Baseline) Compare(path string, reports []*Report) []*Report {
	site, gone := finding.Site{File: path}, maps.Clone(b.Plugins)
	for _, r := range reports {
		before, known := b.Plugins[r.Plugin.ID]
		delete(gone, r.Plugin.ID)
		now := r.facts()
		changes := slices.Concat(surplus("added ", now, before), surplus("removed ", before, now))
		if !known {
			changes = []string{"the plugin is not in the baseline"}
		}
		if len(changes) > 0 {
			r.Findings = append(r.Findings, finding.BaselineChanged.At(site, "%s", strings.Join(changes, "; ")))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(gone)) {
		p := plugin.Stub(id, finding.BaselineChanged.At(site, "the plugin is in the baseline, but was not found"))[0]
		reports = append(reports, newReport(p, plugin.Grants{}, nil))
	}
	return reports
}

// surplus returns the facts that a has more often than b.
func surplus(label string, a, b []string) (list []string) {
	spare := map[string]int{}
	for _, fact := range b {
		spare[fact]++
	}
	for _, fact := range a {
		if spare[fact]--; spare[fact] < 0 {
			list = append(list, label+fact)
		}
	}
	return list
}
