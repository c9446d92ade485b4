package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"

	"ockit/lib/wire"
)

// The roles of a connection.
const (
	RoleOperator = "operator"
	RoleNode     = "node"
)

// The scopes of an operator. Admin includes every other, and Write includes Read.
const (
	ScopeRead      = "operator.read"
	ScopeWrite     = "operator.write"
	ScopePairing   = "operator.pairing"
	ScopeApprovals = "operator.approvals"
	ScopeAdmin     = "operator.admin"
)

// Scopes are the rights of an operator.
type Scopes []string

// Has reports whether s includes scope.
func (s Scopes) Has(scope string) bool {
	return slices.Contains(s, ScopeAdmin) || slices.Contains(s, scope) || scope == ScopeRead && slices.Contains(s, ScopeWrite)
}

// Require returns the protocol's refusal unless s includes all of the scopes.
func (s Scopes) Require(scopes ...string) error {
	for _, scope := range scopes {
		if !s.Has(scope) {
			return &wire.Error{Code: wire.CodeForbidden, Message: "missing scope: " + scope,
				Details: wire.ErrorDetails{Code: "MISSING_SCOPE", MissingScope: scope, RequiredScopes: scopes}}
		}
	}
	return nil
}

// Matches reports whether given is the secret, in a time that tells nothing of it. Nothing matches "".
func Matches(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && secret != ""
}
