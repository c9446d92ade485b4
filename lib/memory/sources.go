package memory

import (
	"slices"
	"strings"

	"ockit/lib/glob"
	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/memory/settings"
	"ockit/lib/safefs"
)

// Sources says what counts as a note besides MEMORY.md, USER.md and the Markdown files under memory/.
type Sources = settings.Sources

// source is a file or folder of notes.
type source struct {
	path    string
	pattern *glob.Pattern // nil matches all
	media   api.Multimodal
}

// extras resolves the extra paths, without blanks and repeats.
func (w *Workspace) extras(s Sources) (sources []source, err error) {
	var seen []api.ExtraPath
	for _, extra := range s.ExtraPaths {
		extra.Path, extra.Pattern = jscompat.Trim(extra.Path), jscompat.Trim(extra.Pattern)
		if extra.Path == "" || slices.Contains(seen, extra) {
			continue
		}
		seen = append(seen, extra)
		src := source{path: safefs.Abs(w.Dir, extra.Path), media: s.Multimodal}
		if extra.Pattern != "" {
			if src.pattern, err = glob.Compile(strings.ReplaceAll(extra.Pattern, `\`, "/"), glob.Options{}); err != nil {
				return nil, err
			}
		}
		sources = append(sources, src)
	}
	return sources, nil
}

// admits reports whether a file at path, which is the source or lies in it, would be a note.
func (s source) admits(path string) bool {
	if !strings.HasSuffix(path, ".md") && mediaOf(path, s.media) == "" {
		return false
	}
	return s.pattern == nil || path == s.path || s.pattern.Match(strings.TrimPrefix(path[len(s.path):], "/"))
}
