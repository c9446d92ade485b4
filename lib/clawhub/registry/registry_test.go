package registry

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"ockit/lib/archive/download"
	"ockit/lib/clawhub"
	"ockit/lib/clitest"
	"ockit/lib/jscompat"
)

var tide = &Release{Ref: clawhub.Ref{Slug: "tide", OwnerHandle: "acme"}, Version: "1"}

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(server.URL, "secret")
	clitest.Must(t, err)
	clear(client.pauses)
	return client
}

func answering(t *testing.T, body string) *Client {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
}

func TestTheTokenStaysWithItsOrigin(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Authorization")) })
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" {
			t.Error("the registry got no token")
		}
		http.Redirect(w, r, other.URL, http.StatusFound)
	})
	for _, url := range []string{client.URL, other.URL} {
		file, err := client.Download(t.Context(), &Release{url: url}, download.Options{})
		clitest.Must(t, err)
		if file.Close(); file.Size > 0 {
			t.Errorf("the token reached another port by %s", url)
		}
	}
	secure, err := New(strings.Replace(client.URL, "http:", "https:", 1), "")
	clitest.Must(t, err)
	if _, err := secure.Download(t.Context(), &Release{url: other.URL}, download.Options{}); !errors.Is(err, errDowngrade) {
		t.Errorf("a download without TLS: got %v", err)
	}
}

func TestOnlyPassingFailuresAreRepeated(t *testing.T) {
	for status, want := range map[int]int32{503: 4, 404: 1, 429: 1} {
		var calls atomic.Int32
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			http.Error(w, "\x1b[2Jno", status)
		})
		_, err := client.Search(t.Context(), "a", 1)
		if err == nil || calls.Load() != want || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("status %d: %d calls, error %q", status, calls.Load(), err)
		}
	}
}

func TestSearchDropsRowsWithoutASafeName(t *testing.T) {
	found, err := answering(t, `{"results":[
		{"slug":"a","source":"clawhub","ownerHandle":"Acme","summary":null},
		{"slug":"b","source":"clawhub"}, {"slug":"c","ownerHandle":"acme"},
		{"slug":"d","source":"skills-sh","ownerHandle":"acme"},
		{"slug":"e","source":"skills-sh","install":{"kind":"skills-sh","reference":"skills-sh:o/r/e"}},
		{"slug":"f","source":"clawhub","ownerHandle":"acme","install":{"kind":"new"}}]}`).Search(t.Context(), "x", 9)
	want := []Listing{{Ref: "@acme/a", Slug: "a"}, {Ref: "skills-sh:o/r/e", Slug: "e", TrustState: clawhub.NotScanned}}
	if err != nil || !slices.Equal(found, want) {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestVerdicts(t *testing.T) {
	const unusable = Risk(-1)
	const pass, fail = `"ok":true,"decision":"pass",`, `"ok":false,"decision":"fail",`
	const clean = `"security":{"status":"clean","passed":true}`
	for fields, want := range map[string]Risk{
		pass + clean: Clean,
		pass + `"security":{"status":"stale","passed":true}`:                   Pending,
		fail + `"reasons":["scan_pending"],"security":{"status":"pending"}`:    Pending,
		fail + `"reasons":["pending","other"],"security":{"status":"pending"}`: Suspicious,
		fail + clean:                                             Suspicious,
		fail + `"security":null`:                                 Suspicious,
		pass + `"reasons":["odd"],` + clean:                      Suspicious,
		fail + `"security":{"status":"Malicious"}`:               Blocked,
		fail + `"reasons":["odd","moderation.blocked"],` + clean: Blocked,
		`"decision":"blocked"`:                                   Blocked,
		pass + `"security":{"status":"clean"}`:                   unusable,
		pass + clean + `,"version":"2"`:                          unusable,
		pass + clean + `,"slug":"other"`:                         unusable,
		pass + clean + `,"publisherHandle":"mallory"`:            unusable,
		pass + clean + `,"error":{"code":"skill_not_found"}`:     unusable,
		pass + clean + `},{"slug":"tide"`:                        unusable,
	} {
		body := `{"items":[{"slug":"tide","version":"1","publisherHandle":"acme",` + fields + `}]}`
		verdict, err := answering(t, body).Verdict(t.Context(), tide)
		if err != nil {
			verdict.Risk = unusable
		}
		if verdict.Risk != want {
			t.Errorf("%s: got %d (%v), want %d", fields, verdict.Risk, err, want)
		}
	}
}

func TestLatestRefusesWhatIsNotPinned(t *testing.T) {
	commit := strings.Repeat("a", 40)
	for _, body := range []string{
		`{"ok":true,"installKind":"archive","archive":{"version":"1"}}`,
		`{"ok":true,"installKind":"archive","archive":{"downloadUrl":"/a"}}`,
		`{"ok":true,"installKind":"github","github":{"repo":"o/r","path":"a","commit":"main"}}`,
		`{"ok":true,"installKind":"github","github":{"repo":"o/r","path":"a/../..","commit":"` + commit + `"}}`,
		`{"ok":true,"installKind":"github","github":{"repo":"o/r?x","path":"a","commit":"` + commit + `"}}`,
		`{"ok":false}`, `<html>`,
	} {
		if release, err := answering(t, body).Latest(t.Context(), tide.Ref, false); err == nil {
			t.Errorf("%s gave %+v", body, release)
		}
	}
	body := `{"ok":true,"official":true,"installKind":"archive","archive":{"version":"1","downloadUrl":"/a"}}`
	client := answering(t, body)
	if release, err := client.Latest(t.Context(), tide.Ref, false); err != nil || release.Official || release.url != client.URL+"/a" {
		t.Errorf("a private registry's release: %+v, %v", release, err)
	}
}

func TestSourceURL(t *testing.T) {
	commit := strings.Repeat("a", 40)
	for source, want := range map[string]string{
		"server-resolved-github-import": "https://github.com/o/r/tree/" + commit + "/a%20b/c",
		"self-declared":                 "",
	} {
		var report Verification
		text := `{"provenance":{"source":"` + source + `","repo":"o/r","path":"/a b\\c","commit":"` + commit + `"}}`
		clitest.Must(t, jscompat.Parse([]byte(text), &report.Object))
		if got := report.SourceURL(); got != want {
			t.Errorf("%s: got %q", source, got)
		}
	}
}
