package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"ockit/lib/jscompat"
	"ockit/lib/safefs"
	"ockit/lib/skills/catalog"
)

// MaxInstructionBytes bounds what Instructions reads. It is far above any SKILL.md that a model could use.
const MaxInstructionBytes = 16 << 20

// OpenClaw's limits on the files of one skill. A Gateway refuses a bundle that passes them.
const (
	maxResourceBytes = 1 << 20
	maxBundleBytes   = 8 << 20
	maxBundleFiles   = 256
	maxBundleEntries = 512
	maxBundleDepth   = 16
	maxResourcePath  = 512
)

// Instructions answers "readInstructions": the text of a file, as it is.
func (r Reader) Instructions(request catalog.InstructionsRequest) (string, error) {
	if request.FilePath == "" {
		return "", errors.New("the request has no filePath")
	}
	data, err := r.Jail.ReadFile(request.FilePath, safefs.Follow, MaxInstructionBytes)
	return jscompat.Decode(data), err
}

// Resolve answers "resolveResource": it loads the skill that a file belongs to.
func (r Reader) Resolve(request catalog.ResolveRequest) (*Found, error) {
	if request.Path == "" {
		return nil, errors.New("the request has no path")
	}
	parent, _ := safefs.Split(request.Path)
	dir, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	c := candidate{path: dir, source: catalog.SourceResources}
	if err = r.Jail.Check(dir, safefs.Follow); err == nil {
		c.real, err = safefs.RealPath(dir)
	}
	if err != nil {
		return nil, err
	}
	return r.load(c, maxResourceBytes), nil
}

// Bundle is the set of a skill's files that is sent to another machine.
type Bundle struct {
	Files []catalog.Resource
	// LeftOut names Python environments and caches. They are left out only if the bundle fails with them.
	LeftOut []string
}

// Bundle answers "readResources" for the skill in dir. Without content, it checks the files but reads none.
// Only a missing dir gives an error that is safefs.Missing.
func (r Reader) Bundle(dir string, content bool) (*Bundle, error) {
	if dir == "" {
		return nil, errors.New("the request has no skill.baseDir")
	}
	b, err := r.pack(dir, bundler{content: content})
	if err != nil && !safefs.Missing(err) {
		b, err = r.pack(dir, bundler{content: content, lean: true})
	}
	return b, err
}

func (r Reader) pack(dir string, b bundler) (*Bundle, error) {
	root, err := r.Jail.OpenDir(dir, safefs.Follow)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	b.root = root
	if err = b.addFolder(root, ""); err == nil {
		err = b.addLinks()
	}
	if err != nil {
		return nil, errors.New("the skill's files cannot be sent to another machine: " + err.Error()) // not wrapped, so never Missing
	}
	slices.SortFunc(b.Files, func(a, b catalog.Resource) int { return jscompat.Compare(a.Path, b.Path) })
	return &b.Bundle, nil
}

// bundler gathers a Bundle within the limits.
type bundler struct {
	Bundle
	content, lean bool
	root          *safefs.Dir
	links         []string
	sizes         []int64 // of Files
	entries       int
	bytes         int64
}

func (b *bundler) addFolder(dir *safefs.Dir, prefix string) error {
	entries, err := readDir(dir, maxBundleEntries)
	if err != nil {
		return err
	}
	if b.entries += len(entries); b.entries > maxBundleEntries {
		return fmt.Errorf("there are more than %d files and folders", maxBundleEntries)
	}
	for _, entry := range entries {
		if err := b.addEntry(dir, entry, prefix+entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundler) addEntry(dir *safefs.Dir, entry fs.DirEntry, name string) error {
	switch {
	case entry.Name() == ".git" || entry.Name() == "node_modules":
		return nil
	case b.lean && entry.IsDir() && isPython(dir.Path(entry.Name())):
		b.LeftOut = append(b.LeftOut, name)
		return nil
	case strings.Count(name, "/") >= maxBundleDepth:
		return fmt.Errorf("%s lies more than %d folders deep", name, maxBundleDepth)
	case entry.Type()&fs.ModeSymlink != 0:
		b.links = append(b.links, name)
		return nil
	case !entry.IsDir():
		return b.addFile(dir, name)
	}
	sub, err := dir.OpenDir(entry.Name())
	if err != nil {
		return err
	}
	defer sub.Close()
	return b.addFolder(sub, name+"/")
}

// isPython reports whether a folder is a virtual environment or a cache, which works on no other machine.
func isPython(dir string) bool {
	_, err := safefs.Lstat(join(dir, "pyvenv.cfg"))
	return err == nil || slices.Contains([]string{".venv", "venv", "__pycache__"}, filepath.Base(dir))
}

func (b *bundler) addFile(dir *safefs.Dir, name string) error {
	resource := catalog.Resource{Path: name, Encoding: "base64"}
	info, err := dir.Lstat(path.Base(name))
	if err == nil && b.content && info.IsRegular() && info.Size <= maxResourceBytes {
		resource.Content, info, err = readResource(dir, path.Base(name))
	}
	switch {
	case err != nil:
		return err
	case !info.IsRegular():
		return fmt.Errorf("%s is not a regular file", name)
	case info.Links > 1:
		return fmt.Errorf("%s has more than one hard link", name)
	case info.Size > maxResourceBytes:
		return fmt.Errorf("%s is larger than %d MiB", name, maxResourceBytes>>20)
	}
	resource.Executable = info.Mode&0o111 != 0
	return b.add(resource, info.Size)
}

func readResource(dir *safefs.Dir, name string) ([]byte, safefs.Info, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, safefs.Info{}, err
	}
	defer file.Close()
	data, err := file.ReadAll(maxResourceBytes)
	return data, file.Info, err
}

// addLinks adds each link as a copy of the file of the bundle that it leads to.
func (b *bundler) addLinks() error {
	if len(b.links) == 0 {
		return nil
	}
	root, err := b.root.RealPath()
	if err != nil {
		return err
	}
	for _, name := range b.links {
		target, _ := safefs.RealPath(join(root, name)) // "" matches no file
		i := slices.IndexFunc(b.Files, func(f catalog.Resource) bool { return join(root, f.Path) == target })
		if i < 0 {
			return fmt.Errorf("the link %s leads to no file of the skill", name)
		}
		resource := b.Files[i]
		resource.Path = name
		if err := b.add(resource, b.sizes[i]); err != nil {
			return err
		}
	}
	return nil
}

func (b *bundler) add(resource catalog.Resource, size int64) error {
	b.Files, b.sizes, b.bytes = append(b.Files, resource), append(b.sizes, size), b.bytes+size
	switch {
	case !isPortable(resource.Path):
		return fmt.Errorf("the name %q does not work on every system", resource.Path)
	case len(b.Files) > maxBundleFiles:
		return fmt.Errorf("there are more than %d files", maxBundleFiles)
	case b.bytes > maxBundleBytes:
		return fmt.Errorf("together they are larger than %d MiB", maxBundleBytes>>20)
	}
	return nil
}

// isPortable reports whether Windows and macOS could store a file under the same path.
func isPortable(name string) bool {
	forbidden := func(r rune) bool { return r < ' ' || r == 0x7F || strings.ContainsRune(`\<>:"|?*`, r) }
	normal := utf8.ValidString(name) && norm.NFC.IsNormalString(name)
	if !normal || jscompat.Len(name) > maxResourcePath || strings.ContainsFunc(name, forbidden) {
		return false
	}
	for part := range strings.SplitSeq(strings.ToLower(name), "/") {
		if strings.HasSuffix(part, " ") || strings.HasSuffix(part, ".") || isDevice(part) {
			return false
		}
	}
	return true
}

// isDevice reports whether Windows reserves a lower-case name.
func isDevice(name string) bool {
	stem, _, _ := strings.Cut(name, ".")
	if strings.HasPrefix(stem, "com") || strings.HasPrefix(stem, "lpt") {
		return utf8.RuneCountInString(stem) == 4 && strings.ContainsAny(stem[3:], "123456789¹²³")
	}
	return slices.Contains([]string{"con", "prn", "aux", "nul"}, stem) || name == "conin$" || name == "conout$"
}
