package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ockit/lib/jscompat"
)

// Risk ranks what the registry's scan found.
type Risk int

// The ranks, from the best.
const (
	Clean      Risk = iota
	Pending         // the scan is not finished, or is out of date
	Suspicious      // a person should look first
	Blocked
)

// Verdict is the result of the registry's security scan of a release.
type Verdict struct {
	Risk     Risk
	Overview string
	AuditURL string
}

type verdictItem struct {
	OK               bool     `json:"ok"`
	Decision         string   `json:"decision"`
	Reasons          []string `json:"reasons"`
	RequestedSlug    string   `json:"requestedSlug"`
	Slug             string   `json:"slug"`
	Version          string   `json:"version"`
	PublisherHandle  string   `json:"publisherHandle"`
	Overview         string   `json:"overview"`
	SecurityAuditURL string   `json:"securityAuditUrl"`
	Security         struct {
		Status    string `json:"status"`
		RawStatus string `json:"rawStatus"`
		Passed    bool   `json:"passed"`
	} `json:"security"`
	Error struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// Verdict asks for the scan of a release. It fails unless the answer is about just that release.
func (c *Client) Verdict(ctx context.Context, r *Release) (Verdict, error) {
	type subject struct {
		Slug        string `json:"slug"`
		OwnerHandle string `json:"ownerHandle,omitzero"`
		Version     string `json:"version"`
	}
	body, err := jscompat.Stringify(map[string][]subject{"items": {{r.Ref.Slug, r.Ref.OwnerHandle, r.Version}}})
	if err != nil {
		return Verdict{}, err
	}
	var reply struct {
		Items []verdictItem `json:"items"`
	}
	err = c.call(ctx, c.endpoint("skills/-/security-verdicts", nil), body, &reply)
	if err == nil && len(reply.Items) != 1 {
		err = fmt.Errorf("the registry gave %d verdicts for one release", len(reply.Items))
	}
	if err != nil {
		return Verdict{}, fmt.Errorf("security scan: %w", err)
	}
	item := reply.Items[0]
	if err := item.concerns(r); err != nil {
		return Verdict{}, fmt.Errorf("security scan: %w", err)
	}
	return Verdict{item.risk(), item.Overview, item.SecurityAuditURL}, nil
}

func (v verdictItem) concerns(r *Release) error {
	switch slug := cmp.Or(v.Slug, v.RequestedSlug); {
	case v.Error.Code != "" || v.Error.Message != "":
		return fmt.Errorf("the registry says %q", cmp.Or(v.Error.Message, v.Error.Code))
	case !strings.EqualFold(slug, r.Ref.Slug) || v.Version != r.Version:
		return fmt.Errorf("the verdict is about %q, not %q", slug+"@"+v.Version, r.Ref.Slug+"@"+r.Version)
	case r.Ref.OwnerHandle != "" && !strings.EqualFold(v.PublisherHandle, r.Ref.OwnerHandle):
		return fmt.Errorf("the verdict is about the publisher %q, not %q", v.PublisherHandle, r.Ref.OwnerHandle)
	case v.OK && token(v.Decision) == "pass" && (!v.Security.Passed || v.status() == ""):
		return errors.New("the verdict is a pass without a scan that passed")
	}
	return nil
}

func (v verdictItem) status() string { return token(cmp.Or(v.Security.Status, v.Security.RawStatus)) }

func (v verdictItem) risk() Risk {
	harmful := regexp.MustCompile(`malicious|malware|(^|[._])blocked$`)
	waiting := regexp.MustCompile(`^(scan[:_])?(pending|stale)(_scan)?$`)
	signs := slices.Clone(v.Reasons)
	if v.status() != "clean" {
		signs = append(signs, v.status())
	}
	if passed := v.OK && token(v.Decision) == "pass"; !passed && (v.status() == "clean" || len(v.Reasons) == 0) {
		signs = append(signs, "failed")
	}
	if harmful.MatchString(token(v.Decision)) {
		return Blocked
	}
	risk := Clean
	for _, sign := range signs {
		switch sign = token(sign); {
		case harmful.MatchString(sign):
			return Blocked
		case waiting.MatchString(sign):
			risk = max(risk, Pending)
		default:
			risk = Suspicious
		}
	}
	return risk
}

func token(text string) string { return strings.ToLower(jscompat.Trim(text)) }
