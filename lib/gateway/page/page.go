// Package page is the gateway's control page: its files, the sign-ins of browsers, what plugins add to it, and the
// grants by which a plugin's frame loads without a token.
package page

import (
	"embed"
	"net/http"
	"path"
)

// ClientID is how the page introduces itself in a connect.
const ClientID = "ockit-page"

// policy lets the page load only its own files, and has the browser refuse any text that is used as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed files
var files embed.FS

// ServeFile answers with one of the page's files, none of which holds anything private.
func ServeFile(w http.ResponseWriter, r *http.Request, name string) {
	data, err := files.ReadFile("files/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	// The system's table of types is slow to read, and may be wrong about modules.
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	send(w, types[path.Ext(name)], policy, data)
}

func send(w http.ResponseWriter, kind, policy string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", kind+"; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("Cache-Control", "no-store")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(body) // the client may have left
}
