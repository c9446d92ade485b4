package memory

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"syscall"
	"time"

	"ockit/lib/jscompat"
	"ockit/lib/memory/api"
	"ockit/lib/safefs"
	"ockit/lib/worker"
)

// Handle answers one request of OpenClaw's memory file protocol.
func (w *Workspace) Handle(request []byte) (any, error) {
	var r api.Request
	if err := jscompat.Parse(request, &r); err != nil {
		return nil, typeError("", err.Error())
	}
	result, err := w.operate(&r)
	// A file that a cloud drive has yet to fetch is busy for a moment.
	for try := 1; try < 3 && isBusy(err) && r.Operation.Value != "maintenance"; try++ {
		time.Sleep(time.Duration(try) * 25 * time.Millisecond)
		result, err = w.operate(&r)
	}
	return result, wireError(err)
}

func isBusy(err error) bool { return errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EDEADLK) }

// wireError adds what callers branch on to the errors that any operation may meet.
func wireError(err error) error {
	if errors.Is(err, safefs.ErrOutside) {
		return fsSafeError("outside-workspace", err)
	}
	failed, ok := errors.AsType[*safefs.PublishError](err)
	if !ok {
		return err
	}
	e := worker.AsError(err)
	if e.Publication = "uncertain"; failed.Committed {
		e.Publication = "committed"
	}
	return e
}

func (w *Workspace) operate(r *api.Request) (any, error) {
	switch op := r.Operation.Value; op {
	case "list":
		return w.List(Sources{ExtraPaths: r.ExtraPaths, Multimodal: r.Multimodal})
	case "read":
		return w.read(r.Params.Value)
	case "inspect", "readForIndexing":
		if err := checkPath("filePath", r.FilePath); err != nil {
			return nil, err
		}
		if op == "inspect" {
			return w.Inspect(r.FilePath.Value, r.Multimodal)
		}
		return w.readForIndexing(r.FilePath.Value)
	case "multimodal":
		if r.Entry == nil {
			return nil, typeError("", `"entry" must be a result of inspect`)
		}
		return w.multimodal(r.Entry)
	case "maintenance":
		files, err := w.Files()
		if err != nil {
			return nil, err
		}
		return files.maintain(r)
	default:
		return nil, fmt.Errorf("unknown operation %q", op)
	}
}

func (w *Workspace) read(p api.ReadParams) (any, error) {
	if !p.RelPath.OK {
		return nil, typeError("", `"params" must be an object with a string "relPath"`)
	}
	if err := checkPath("relPath", p.RelPath); err != nil {
		return nil, err
	}
	note, err := w.OpenNote(p.RelPath.Value, p.ExtraPaths)
	if safefs.Missing(err) {
		return struct {
			Status string `json:"status"`
			Text   string `json:"text"`
			Path   string `json:"path"`
		}{"not_found", "", slashed(w.Rel(safefs.Join(w.Dir, jscompat.Trim(p.RelPath.Value))))}, nil
	} else if err != nil {
		return nil, err
	}
	defer note.Close()
	if !p.Lines.Given {
		p.Lines = p.DefaultLines
	}
	return note.Excerpt(count(p.From, 1), count(p.Lines, DefaultLines), count(p.MaxChars, DefaultMaxChars))
}

// count reads a number as OpenClaw does: rounded down, and at least 1.
func count(n api.Loose[float64], otherwise int) int {
	if !n.OK {
		return otherwise
	}
	return int(min(max(math.Floor(n.Value), 1), 1<<53))
}

func (f Files) maintain(r *api.Request) (any, error) {
	switch method := r.Method.Value; method {
	case "readFile":
		return withPath(r, f.readFile)
	case "stat":
		follow := len(r.Args) > 1 && !slices.Contains([]string{"false", "null", "0", `""`}, string(r.Args[1]))
		return withPath(r, func(path string) (fileStat, error) { return f.stat(path, follow) })
	case "listDirectory":
		return withPath(r, f.listDirectory)
	case "mkdir":
		return withPath(r, func(path string) (any, error) { return nil, f.mkdir(path) })
	case "rename":
		return withText(r, func(from, to string) (worker.NoValue, error) {
			if err := checkFile("args[1]", api.Arg[string](r, 1)); err != nil {
				return worker.NoValue{}, err
			}
			return worker.NoValue{}, f.rename(from, to)
		})
	case "resolveWritePath":
		return withPath(r, f.resolveWritePath)
	case "commitContent":
		return worker.NoValue{}, f.commitContent(api.Arg[api.Commit](r, 0))
	case "resolveDreamsPath":
		return f.resolveDreamsPath()
	case "readDreams":
		return withPath(r, f.readDreams)
	case "writeDreams":
		return withText(r, func(path, text string) (worker.NoValue, error) {
			return worker.NoValue{}, withoutTypeCode(f.Replace(path, strings.NewReader(text), nil))
		})
	case "replaceReport":
		return withText(r, func(path, text string) (worker.NoValue, error) {
			return worker.NoValue{}, withTypeCode(f.Replace(path, strings.NewReader(text), nil))
		})
	case "appendCorpus":
		return withText(r, f.appendCorpus)
	default:
		return nil, fmt.Errorf("unknown maintenance method %q", method)
	}
}

// withPath calls a method whose first argument is a path.
func withPath[T any](r *api.Request, method func(path string) (T, error)) (any, error) {
	if r.Args == nil {
		return nil, typeError("", `"args" must be an array`)
	}
	path := api.Arg[string](r, 0)
	if err := checkFile("args[0]", path); err != nil {
		return nil, err
	}
	return method(path.Value)
}

// withText calls a method that takes a path and a text.
func withText[T any](r *api.Request, method func(path, text string) (T, error)) (any, error) {
	return withPath(r, func(path string) (any, error) {
		text := api.Arg[string](r, 1)
		if !text.OK {
			return nil, typeError(invalidType, `"args[1]" must be a string`)
		}
		return method(path, text.Value)
	})
}

// Node's codes for an argument of the wrong type, and for a path with a NUL.
const (
	invalidType  = "ERR_INVALID_ARG_TYPE"
	invalidValue = "ERR_INVALID_ARG_VALUE"
)

func checkPath(field string, path api.Loose[string]) error {
	switch {
	case !path.OK:
		return typeError(invalidType, fmt.Sprintf("%q must be a path, as a string", field))
	case strings.ContainsRune(path.Value, 0):
		return typeError(invalidValue, fmt.Sprintf("%q holds a NUL character", field))
	}
	return nil
}

// checkFile is checkPath for a maintenance call, where "" must not pass for the working folder.
func checkFile(field string, path api.Loose[string]) error {
	if path.OK && path.Value == "" {
		return fmt.Errorf("%q is empty: %w", field, syscall.ENOENT)
	}
	return checkPath(field, path)
}

func typeError(code, message string) error {
	return &worker.Error{Message: message, Name: "TypeError", Code: code}
}
