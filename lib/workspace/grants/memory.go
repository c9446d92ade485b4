package grants

import (
	"errors"
	"fmt"

	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
)

// Touches returns the files that a memory request names and the extra paths that it searches, and says whether
// it writes. Both ends of the wire check them.
func Touches(r *api.Request) (paths []string, extra []api.ExtraPath, writes bool, err error) {
	switch r.Operation.Value {
	case "list":
		extra = r.ExtraPaths
	case "inspect", "readForIndexing":
		paths = []string{r.FilePath.Value}
	case "read":
		paths, extra = []string{jscompat.Trim(r.Params.Value.RelPath.Value)}, r.Params.Value.ExtraPaths
	case "multimodal":
		if r.Entry == nil {
			return nil, nil, false, errors.New(`multimodal needs an "entry"`)
		}
		paths = []string{r.Entry.AbsPath}
	case "maintenance":
		paths, writes, err = maintains(r)
	default:
		err = fmt.Errorf("unknown memory operation %q", r.Operation.Value)
	}
	return paths, extra, writes, err
}

func maintains(r *api.Request) (paths []string, writes bool, err error) {
	path := func(i int) string { return api.Arg[string](r, i).Value }
	switch r.Method.Value {
	case "resolveDreamsPath":
		return nil, false, nil
	case "readFile", "stat", "listDirectory", "readDreams", "resolveWritePath":
		return []string{path(0)}, false, nil
	case "mkdir", "writeDreams", "replaceReport", "appendCorpus":
		return []string{path(0)}, true, nil
	case "rename":
		return []string{path(0), path(1)}, true, nil
	case "commitContent":
		return []string{api.Arg[api.Commit](r, 0).Value.FilePath.Value}, true, nil
	}
	return nil, false, fmt.Errorf("unknown memory maintenance method %q", r.Method.Value)
}
