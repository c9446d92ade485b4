// Package hubtest is a ClawHub registry for tests. It serves the skills in a folder, as they are at each request:
//
//	OWNER/SLUG/VERSION/...    the files of a release; the last version by name is the latest
//	OWNER/SLUG/VERSION.scan   optional: the status of its security scan, in place of "clean"
//	OWNER/SLUG/VERSION.zip    optional: what its download gives, in place of its files
//
// A version of 40 characters is a commit on GitHub. For those, set CLAWHUB_GITHUB_CODELOAD_BASE_URL to the
// server's /codeload. The real OpenClaw installs from this server in scripts/interop.d/clawhub.
package hubtest

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"ockit/lib/clawhub"
	"ockit/lib/jscompat"
)

type object = map[string]any

type hub struct{ files fs.FS }

// Handler serves the skills in dir.
func Handler(dir string) http.Handler {
	h := hub{os.DirFS(dir)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/search", h.search)
	mux.HandleFunc("GET /api/v1/trending", h.search)
	mux.HandleFunc("GET /api/v1/skills/{slug}", h.about(detail))
	mux.HandleFunc("GET /api/v1/skills/{slug}/install", h.about(resolve))
	mux.HandleFunc("GET /api/v1/skills/{slug}/verify", h.about(verify))
	mux.HandleFunc("POST /api/v1/skills/-/security-verdicts", h.verdicts)
	mux.HandleFunc("GET /api/v1/download", h.about(download))
	mux.HandleFunc("GET /codeload/{ownerHandle}/{slug}/zip/{version}", h.about(download))
	return mux
}

type release struct {
	hub
	owner, slug, version string
}

func (r release) dir() string { return path.Join(r.owner, r.slug, r.version) }

func (r release) onGitHub() bool { return len(r.version) == 40 }

func (r release) scan() string {
	status, _ := fs.ReadFile(r.files, r.dir()+".scan")
	return cmp.Or(strings.TrimSpace(string(status)), "clean")
}

// walk calls visit for each file of the release.
func (r release) walk(visit func(name string, mode fs.FileMode, content []byte)) {
	_ = fs.WalkDir(r.files, r.dir(), func(name string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !info.IsDir() {
			content, _ := fs.ReadFile(r.files, name)
			visit(strings.TrimPrefix(name, r.dir()+"/"), info.Mode(), content)
		}
		return nil
	})
}

// find returns the latest matching release of each skill. "" matches any owner, slug or version.
func (h hub) find(owner, slug, version string) (found []release) {
	dirs, _ := fs.Glob(h.files, path.Join(cmp.Or(owner, "*"), cmp.Or(slug, "*"), cmp.Or(version, "*")))
	for _, dir := range dirs {
		if info, err := fs.Stat(h.files, dir); err == nil && info.IsDir() {
			parts := strings.Split(dir, "/")
			found = slices.DeleteFunc(found, func(r release) bool { return r.owner == parts[0] && r.slug == parts[1] })
			found = append(found, release{h, parts[0], parts[1], parts[2]})
		}
	}
	return found
}

// about serves a request that names one release.
func (h hub) about(serve func(http.ResponseWriter, *http.Request, release)) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		param := func(name string) string { return cmp.Or(req.PathValue(name), req.FormValue(name)) }
		switch found := h.find(param("ownerHandle"), param("slug"), param("version")); len(found) {
		case 0:
			http.Error(w, "Skill not found", http.StatusNotFound)
		case 1:
			serve(w, req, found[0])
		default:
			reply(w, http.StatusConflict, object{"ok": false, "slug": param("slug"), "reason": "ambiguous_slug", "message": "Name an owner."})
		}
	}
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (h hub) search(w http.ResponseWriter, req *http.Request) {
	rows := []object{}
	for _, r := range h.find("", "*"+req.FormValue("q")+"*", "") {
		row := object{"slug": r.slug, "displayName": r.slug, "summary": "About " + r.slug + ".", "source": "clawhub"}
		if req.FormValue("q") == "" {
			row["publisher"] = object{"handle": r.owner}
		} else {
			row["score"], row["ownerHandle"], row["version"] = 1, r.owner, r.version
		}
		rows = append(rows, row)
	}
	key := map[string]string{"search": "results", "trending": "items"}[path.Base(req.URL.Path)]
	reply(w, http.StatusOK, object{key: rows})
}

func detail(w http.ResponseWriter, _ *http.Request, r release) {
	reply(w, http.StatusOK, object{"skill": object{"slug": r.slug}, "latestVersion": object{"version": r.version}})
}

func resolve(w http.ResponseWriter, req *http.Request, r release) {
	body := object{"ok": true, "slug": r.slug, "installKind": "archive"}
	switch {
	case !r.onGitHub():
		target := "http://" + req.Host + "/api/v1/download?slug=" + r.slug + "&ownerHandle=" + r.owner + "&version=" + r.version
		body["archive"] = object{"version": r.version, "downloadUrl": target}
	case r.scan() != "clean" && req.FormValue("forceInstall") == "":
		reply(w, http.StatusLocked, object{"ok": false, "slug": r.slug, "reason": "github_verification_pending", "message": "The scan is pending."})
		return
	default:
		repo := r.owner + "/" + r.slug
		body["installKind"] = "github"
		body["github"] = object{"repo": repo, "path": "skills/" + r.slug, "commit": r.version, "sourceUrl": "https://github.example/" + repo}
		if req.FormValue("reference") != "" {
			body["trust"] = object{"state": clawhub.NotScanned}
		}
	}
	reply(w, http.StatusOK, body)
}

// judgement returns what a verdict and a verification both say of the scan.
func (r release) judgement() object {
	passed := r.scan() == "clean"
	body := object{
		"ok": passed, "decision": "pass", "reasons": []string{}, "slug": r.slug, "version": r.version,
		"publisherHandle": r.owner, "security": object{"status": r.scan(), "passed": passed},
	}
	if !passed {
		body["decision"], body["reasons"] = "fail", []string{"scan:" + r.scan()}
	}
	return body
}

func verify(w http.ResponseWriter, _ *http.Request, r release) {
	var files []object
	r.walk(func(name string, _ fs.FileMode, content []byte) {
		files = append(files, object{"path": name, "size": len(content), "sha256": jscompat.Hash(content)})
	})
	body := r.judgement()
	body["schema"], body["artifact"] = "clawhub.skill.verify.v1", object{"files": files}
	reply(w, http.StatusOK, body)
}

func (h hub) verdicts(w http.ResponseWriter, req *http.Request) {
	var asked struct {
		Items []struct{ Slug, OwnerHandle, Version string }
	}
	if err := json.NewDecoder(req.Body).Decode(&asked); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var items []object
	for _, item := range asked.Items {
		body := object{"ok": false, "decision": "fail", "reasons": []string{}, "error": object{"code": "version_not_found", "message": "No such version."}}
		if found := h.find(item.OwnerHandle, item.Slug, item.Version); len(found) == 1 {
			body = found[0].judgement()
			body["overview"], body["securityAuditUrl"] = "The scan says "+found[0].scan()+".", "http://"+req.Host+"/audit"
		}
		body["requestedSlug"], body["requestedVersion"] = item.Slug, item.Version
		items = append(items, body)
	}
	reply(w, http.StatusOK, object{"items": items})
}

func download(w http.ResponseWriter, _ *http.Request, r release) {
	if given, err := fs.ReadFile(r.files, r.dir()+".zip"); err == nil {
		_, _ = w.Write(given)
		return
	}
	var folder string
	if r.onGitHub() {
		folder = r.slug + "-" + r.version + "/skills/" + r.slug + "/"
	}
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	r.walk(func(name string, mode fs.FileMode, content []byte) {
		header := &zip.FileHeader{Name: folder + name, Method: zip.Deflate}
		header.SetMode(mode)
		file, _ := archive.CreateHeader(header) // writing to memory cannot fail
		_, _ = file.Write(content)
	})
	_ = archive.Close()
	w.Header().Set("Content-Length", strconv.Itoa(data.Len()))
	_, _ = data.WriteTo(w)
}
