package deps

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"ockit/lib/archive"
	"ockit/lib/archive/download"
	"ockit/lib/config"
	"ockit/lib/jscompat"
	"ockit/lib/safefs"
)

// toolsDir returns the folder that the skill's downloads are kept in. OpenClaw must find the same one.
func (r Request) toolsDir() string {
	key := jscompat.Trim(r.SkillKey)
	name := strings.Trim(regexp.MustCompile(`[^A-Za-z0-9._]+`).ReplaceAllString(key, "-"), "-")
	if name == "" || name == "." || name == ".." {
		name = "skill"
	}
	if name != key || len(name) > 60 {
		name = jscompat.Truncate(name, 50) + "-" + jscompat.Hash([]byte(key))[:10]
	}
	return filepath.Join(config.Dir(), "tools", name)
}

// TargetDir returns the folder that a "download" recipe writes to.
func (r Request) TargetDir() (string, error) {
	root := r.toolsDir()
	dir := safefs.Abs(root, trimmed(r.Spec.TargetDir))
	if !safefs.Within(root, dir) {
		return "", fmt.Errorf("targetDir %s is outside %s", dir, root)
	}
	return dir, nil
}

func trimmed(text *string) string { return jscompat.Trim(*cmp.Or(text, new(""))) }

func (j job) download() Result {
	if jscompat.Trim(j.Spec.URL) == "" {
		return failure("the recipe names no url")
	}
	ctx, cancel := context.WithTimeout(j.ctx, j.timeout())
	defer cancel()
	d := delivery{Request: j.Request}
	file, err := d.fetch(ctx, cmp.Or(j.client, download.PublicOnly()), j.Progress)
	if err != nil {
		return Result{Message: err.Error(), Stderr: err.Error()}
	}
	defer file.Close()
	if !*cmp.Or(j.Spec.Extract, new(trimmed(j.Spec.Archive) != "" || archive.Named(d.name))) {
		if err := d.put(d.name, file.Content(), 0o666); err != nil {
			return Result{Message: err.Error(), Stderr: err.Error()}
		}
		return Result{OK: true, Message: "Downloaded to " + filepath.Join(d.dir, d.name), Stdout: fmt.Sprint("downloaded=", file.Size), Code: new(0)}
	}
	if err := d.extract(ctx, file); err != nil {
		return Result{Message: err.Error(), Stderr: err.Error(), Code: new(1)}
	}
	return Result{OK: true, Message: "Downloaded and unpacked in " + d.dir, Code: new(0)}
}

// delivery is a download on its way to the file name in dir.
type delivery struct {
	Request
	jail      *safefs.Jail // the tools folder
	dir, name string
}

// fetch settles where the download belongs, and then gets it.
func (d *delivery) fetch(ctx context.Context, client *http.Client, progress download.Progress) (*download.File, error) {
	err := os.MkdirAll(d.toolsDir(), 0o777)
	if err != nil {
		return nil, err
	}
	if d.jail, err = safefs.Confine(d.toolsDir()); err != nil {
		return nil, err
	}
	if d.dir, err = d.TargetDir(); err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, jscompat.Trim(d.Spec.URL), nil)
	if err != nil {
		return nil, err
	}
	d.name = fileName(req.URL)
	resp, err := download.Do(client, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, fmt.Errorf("download %s: %s", req.URL.Redacted(), resp.Status)
	}
	return download.Save(resp.Body, resp.ContentLength, download.Options{SHA256: d.Spec.SHA256, Progress: progress})
}

// fileName returns the last name in u's path. It stays escaped, so that it is one name.
func fileName(u *url.URL) string {
	if name := path.Base(path.Clean("/" + u.EscapedPath())); name != "/" {
		return name
	}
	return "download"
}

// put writes one file below the target folder, all of it or none.
func (d *delivery) put(name string, content io.Reader, perm fs.FileMode) error {
	parent, name := filepath.Split(filepath.Join(d.dir, name))
	dir, err := d.jail.MkdirAll(parent, safefs.Follow, 0o777)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.WriteFile(name, content, safefs.WriteOptions{Perm: perm, ResetPerm: true})
}

// extract adds the archive and its content to the target folder, which other recipes of the skill may share.
func (d *delivery) extract(ctx context.Context, file *download.File) error {
	scanned, err := archive.Scan(ctx, file.Content())
	if err != nil {
		return err
	}
	strip := min(*cmp.Or(d.Spec.StripComponents, new(0.0)), archive.MaxPathBytes)
	layout, err := scanned.Place(archive.Strip(int(strip)))
	if err != nil {
		return err
	}
	if err := d.put(d.name, file.Content(), 0o666); err != nil {
		return err
	}
	return d.merge(ctx, layout)
}

// stageName is where an archive is unpacked, in the tools folder and under its lock. One name serves,
// and the next run removes what a killed one left.
const stageName = ".ockit-unpack"

func (d *delivery) merge(ctx context.Context, layout *archive.Layout) error {
	tools, err := d.jail.OpenDir(d.toolsDir(), safefs.Follow)
	if err != nil {
		return err
	}
	defer tools.Close()
	if err := tools.Lock(); err != nil {
		return err
	}
	stage := tools.Path(stageName)
	if err := cmp.Or(os.RemoveAll(stage), os.Mkdir(stage, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	root, err := os.OpenRoot(stage)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := layout.Unpack(ctx, root); err != nil {
		return err
	}
	return moveInto(stage, d.dir)
}

// moveInto moves the content of the folder from into the folder to. It enters no link.
func moveInto(from, to string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		move := os.Rename
		if there, err := safefs.Lstat(target); err == nil && there.IsDir() && entry.IsDir() {
			move = moveInto
		}
		if err := move(source, target); err != nil {
			return err
		}
	}
	return err
}
