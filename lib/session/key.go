package session

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"ockit/lib/config"
)

// maxKey is the size limit of a session key, in bytes. It is OpenClaw's.
const maxKey = 512

// Resolve returns an agent's id, and the full form of a session key: agent:ID:NAME. Either may be left empty,
// for the default agent and the name "main". A NAME keeps its case, since some channels' ids differ only in that.
func Resolve(cfg *config.Config, agentID, key string) (id, full string, err error) {
	agentID, name := strings.TrimSpace(agentID), strings.TrimSpace(key)
	if len(name) > maxKey || strings.ContainsFunc(name, unicode.IsControl) {
		return "", "", fmt.Errorf("a session key has at most %d bytes, and no control character", maxKey)
	}
	if parts := strings.SplitN(name, ":", 3); len(parts) == 3 && strings.EqualFold(parts[0], "agent") {
		if agentID, name = cmp.Or(agentID, parts[1]), parts[2]; !strings.EqualFold(agentID, parts[1]) {
			return "", "", errors.New("agentId does not match the agent of sessionKey")
		}
	}
	if !cfg.HasAgent(agentID) {
		return "", "", fmt.Errorf("agent %q not found", agentID)
	}
	id = cfg.Agent(agentID).ID
	return id, "agent:" + id + ":" + cmp.Or(name, "main"), nil
}
