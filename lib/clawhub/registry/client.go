// Package registry is a client of ClawHub's HTTP API for skills.
package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"ockit/lib/archive/download"
	"ockit/lib/clawhub"
	"ockit/lib/interrupt"
	"ockit/lib/jscompat"
	"ockit/lib/jsonl"
)

// maxReplyBytes bounds a JSON reply.
const maxReplyBytes = 16 << 20

// Client talks to one registry.
type Client struct {
	// URL is the registry's address as tracking files spell it.
	URL string

	base   *url.URL
	http   *http.Client
	pauses []time.Duration // before each repeat of a failed GET
}

// Token returns the bearer token in the environment, or "".
func Token() string {
	return cmp.Or(strings.TrimSpace(os.Getenv("CLAWHUB_TOKEN")), strings.TrimSpace(os.Getenv("CLAWHUB_AUTH_TOKEN")))
}

// New returns a client of the registry at baseURL. The token, if any, goes to that origin and no other.
func New(baseURL, token string) (*Client, error) {
	base, err := url.Parse(baseURL + "/")
	switch {
	case err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, fmt.Errorf("registry %q is not an http or https URL", baseURL)
	case base.User != nil:
		return nil, errors.New("the registry's URL is recorded in the lock file, so it may hold no credentials: set CLAWHUB_TOKEN")
	}
	return &Client{
		URL: baseURL, base: base,
		http:   &http.Client{Transport: transport{base, token}},
		pauses: []time.Duration{time.Second, 3 * time.Second, 10 * time.Second},
	}, nil
}

// Public reports whether the registry is ClawHub itself, the only one whose word "official" counts.
func (c *Client) Public() bool { return c.URL == clawhub.PublicRegistry }

var errDowngrade = errors.New("an https registry pointed to a plain http address")

// transport sees every request, redirected ones too.
type transport struct {
	base  *url.URL
	token string
}

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if t.base.Scheme == "https" && req.URL.Scheme != "https" {
		return nil, errDowngrade
	}
	if t.token != "" && req.URL.Scheme == t.base.Scheme && req.URL.Host == t.base.Host {
		req = req.Clone(req.Context())
		req.Header.Set("Authorization", "Bearer "+t.token)
	}
	return http.DefaultTransport.RoundTrip(req)
}

// StatusError is a reply that is not a success.
type StatusError struct {
	Status int
	Path   string
	Body   []byte // its start
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("the registry answered %d %s for %s", e.Status, http.StatusText(e.Status), e.Path)
	if body := bytes.TrimSpace(e.Body); len(body) > 0 {
		text += fmt.Sprintf(": %.400q", body)
	}
	return text
}

// query holds parameters. Empty ones are left out.
type query map[string]string

// endpoint returns the URL of an API path, whose parts are escaped already.
func (c *Client) endpoint(path string, params query) string {
	values := url.Values{}
	for name, value := range params {
		if value != "" {
			values.Set(name, value)
		}
	}
	return strings.TrimSuffix(c.URL+"/api/v1/"+path+"?"+values.Encode(), "?")
}

func skillPath(ref clawhub.Ref) string { return "skills/" + url.PathEscape(ref.Slug) }

// call decodes the reply to a GET, or to a POST of body if there is one.
func (c *Client) call(ctx context.Context, target string, body []byte, reply any) error {
	resp, err := c.open(ctx, target, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := jsonl.ReadAll(resp.Body, maxReplyBytes)
	if err == nil {
		err = jscompat.Parse(data, reply)
	}
	if err != nil {
		return fmt.Errorf("the registry's reply for %s: %w", resp.Request.URL.Path, err)
	}
	return nil
}

// open returns a successful reply. It repeats a GET that failed in a way that may pass.
func (c *Client) open(ctx context.Context, target string, body []byte) (*http.Response, error) {
	for attempt := 0; ; attempt++ {
		resp, err := c.try(ctx, target, body)
		if err == nil || body != nil || attempt == len(c.pauses) || ctx.Err() != nil || !transient(err) {
			return resp, err
		}
		log.Printf("%v; trying again in %v", err, c.pauses[attempt])
		interrupt.Sleep(ctx, c.pauses[attempt])
	}
}

func transient(err error) bool {
	if refusal, ok := errors.AsType[*StatusError](err); ok {
		return slices.Contains([]int{500, 502, 503, 504}, refusal.Status)
	}
	return !errors.Is(err, errDowngrade)
}

func (c *Client) try(ctx context.Context, target string, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := download.Do(c.http, req)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer resp.Body.Close()
	start, _ := io.ReadAll(io.LimitReader(resp.Body, 8<<10)) // the status says enough without it
	return nil, &StatusError{resp.StatusCode, req.URL.Path, start}
}

// Listing is one result of a search.
type Listing struct {
	Ref         string `json:"ref"` // what to install it by
	Slug        string `json:"slug"`
	DisplayName string `json:"displayName"`
	Summary     string `json:"summary,omitzero"`
	Version     string `json:"version,omitzero"`
	TrustState  string `json:"trustState,omitzero"`
}

// Search returns at most limit skills that match text, or for "" those that are popular now.
func (c *Client) Search(ctx context.Context, text string, limit int) ([]Listing, error) {
	target := c.endpoint("search", query{"q": text, "limit": strconv.Itoa(limit)})
	if text == "" {
		target = c.endpoint("trending", query{"kind": "skills", "limit": strconv.Itoa(min(limit, 100))})
	}
	var reply struct {
		Results []searchRow `json:"results"`
		Items   []searchRow `json:"items"`
	}
	if err := c.call(ctx, target, nil, &reply); err != nil {
		return nil, err
	}
	var found []Listing
	for _, row := range append(reply.Results, reply.Items...) {
		if ref, ok := row.ref(); ok && len(found) < limit {
			found = append(found, Listing{ref.String(), row.Slug, row.DisplayName, row.Summary, row.Version, ref.TrustState})
		}
	}
	return found, nil
}

type searchRow struct {
	Listing
	Source      string `json:"source"`
	OwnerHandle string `json:"ownerHandle"`
	Publisher   struct {
		Handle string `json:"handle"`
	} `json:"publisher"`
	Install struct {
		Kind      string `json:"kind"`
		Reference string `json:"reference"`
	} `json:"install"`
}

// ref names the row's skill. A row that does not say whose it is has no safe name: its bare slug could
// install another publisher's.
func (r searchRow) ref() (ref clawhub.Ref, ok bool) {
	if !slices.Contains([]string{"", "clawhub", "github", "skills-sh"}, r.Install.Kind) {
		return ref, false
	}
	if r.Source == "skills-sh" {
		ref, err := clawhub.ParseRef(r.Install.Reference)
		return ref, err == nil && ref.RequestedReference != ""
	}
	ref, err := clawhub.ParseRef("@" + cmp.Or(r.OwnerHandle, r.Publisher.Handle) + "/" + r.Slug)
	return ref, err == nil && r.Source == "clawhub"
}
