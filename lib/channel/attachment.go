package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"ockit/lib/jsonrpc"
	"ockit/lib/plugin/host"
	"ockit/lib/session"
)

// These limits are OpenClaw's. The second is for all the files of one call.
const (
	maxAttachments     = 10
	maxAttachmentBytes = 25 << 20
)

// attachment is the argument of api.session.workflow.sendSessionAttachment.
type attachment struct {
	SessionKey string `json:"sessionKey"`
	Files      []struct {
		Path string `json:"path"`
	} `json:"files"`
	Text          string   `json:"text"`
	ThreadID      ID       `json:"threadId"`
	ForceDocument bool     `json:"forceDocument"`
	MaxBytes      *float64 `json:"maxBytes"`
	CaptionFormat string   `json:"captionFormat"`
	Hints         struct {
		ParseMode string `json:"parseMode"`
		Silent    bool   `json:"silent"`
		MIME      string `json:"forceDocumentMime"`
		ThreadID  ID     `json:"threadId"`
	} `json:"channelHints"`
}

type attached struct {
	OK          bool   `json:"ok"`
	Channel     string `json:"channel,omitzero"`
	DeliveredTo string `json:"deliveredTo,omitzero"`
	Count       int    `json:"count,omitzero"`
	Error       string `json:"error,omitzero"`
}

func (h *Hub) sendAttachment(ctx context.Context, p *host.Plugin, args host.Args) (any, error) {
	result, err := h.attach(ctx, p, args)
	if err != nil {
		result = attached{Error: err.Error()}
	}
	return result, nil
}

// attach sends files to the conversation that a session last heard from, and to no other.
func (h *Hub) attach(ctx context.Context, p *host.Plugin, args host.Args) (none attached, _ error) {
	var a attachment
	if !p.MayConverse() {
		return none, fmt.Errorf("session attachments need plugins.entries.%s.hooks.allowConversationAccess", p.ID)
	} else if err := args.Decode(&a); err != nil {
		return none, err
	} else if strings.TrimSpace(a.SessionKey) == "" {
		return none, errors.New("sessionKey is required")
	}
	agentID, key, err := session.Resolve(h.runner.Config(), "", a.SessionKey)
	if err != nil {
		return none, err
	}
	to, err := h.LastRoute(ctx, key)
	if err != nil || to.Channel == "" {
		return none, cmp.Or(err, fmt.Errorf("session has no active delivery route: %s", key))
	}
	if o, err := h.outboundOf(to.Channel); err != nil || o.DeliveryMode == "gateway" {
		return none, cmp.Or(err, fmt.Errorf("session attachments require direct outbound delivery for channel %s", to.Channel))
	}
	paths, err := h.checkFiles(agentID, &a)
	if err != nil {
		return none, err
	}
	to.ThreadID = cmp.Or(string(a.Hints.ThreadID), string(a.ThreadID), to.ThreadID)
	err = h.throughHooks(ctx, to, key, a.Text, func(text string) error {
		if a.CaptionFormat == "plain" && a.Hints.ParseMode == "HTML" {
			text = html.EscapeString(text)
		}
		return h.push(ctx, to, jsonrpc.Encode(payload{Text: text, MediaURLs: paths}), a.options(paths))
	})
	return attached{OK: true, Channel: to.Channel, DeliveredTo: to.ConversationID, Count: len(paths)}, err
}

func (a *attachment) options(paths []string) host.Members {
	var roots []string
	for _, path := range paths {
		roots = append(roots, filepath.Dir(path))
	}
	options := host.Members{"mediaLocalRoots": roots, "forceDocument": a.ForceDocument || a.Hints.MIME != "", "silent": a.Hints.Silent}
	if a.CaptionFormat == "html" || a.Hints.ParseMode == "HTML" {
		options["formatting"] = host.Members{"parseMode": "HTML"}
	}
	return options
}

// checkFiles returns the absolute paths of the files, if all of them may be sent.
func (h *Hub) checkFiles(agentID string, a *attachment) (paths []string, err error) {
	if len(a.Files) == 0 || len(a.Files) > maxAttachments {
		return nil, fmt.Errorf("an attachment has 1 to %d files", maxAttachments)
	}
	root, local, err := h.kit.Root(agentID)
	if err != nil {
		return nil, err
	}
	limit := int64(min(*cmp.Or(a.MaxBytes, new(float64(maxAttachmentBytes))), maxAttachmentBytes))
	room := limit
	for _, file := range a.Files {
		path := file.Path
		if !filepath.IsAbs(path) && !local {
			return nil, fmt.Errorf("%s is relative, and the workspace is on a node", path)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(root, path)
		}
		info, err := os.Lstat(path)
		if err != nil {
			return nil, err
		} else if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", path)
		} else if room -= info.Size(); room < 0 {
			return nil, fmt.Errorf("attachment files exceed %d bytes total", limit)
		} else if err := checkType(path, a.Hints.MIME); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func checkType(path, wanted string) error {
	const sniffed = 512
	if wanted == "" {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	head, err := io.ReadAll(io.LimitReader(f, sniffed))
	if found, _, _ := strings.Cut(http.DetectContentType(head), ";"); err == nil && !strings.EqualFold(found, wanted) {
		return fmt.Errorf("%s is %s, not %s", path, found, wanted)
	}
	return err
}
