package page

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"ockit/lib/auth"
	"ockit/lib/jscompat"
)

const (
	// LinkLife is how long a link waits to be opened.
	LinkLife = 5 * time.Minute
	// DefaultStay is how long a browser stays signed in.
	DefaultStay = 24 * time.Hour
	// MaxStay is the longest that a link may ask for.
	MaxStay = 30 * 24 * time.Hour
	// maxVisits bounds the file. Past it the oldest visit ends.
	maxVisits  = 64
	visitsFile = "visits.json"
)

// Why a browser is not let in.
var (
	ErrLinkSpent = errors.New("this link has expired or was used already")
	ErrSignedOut = errors.New("this browser is no longer signed in")
)

// Visit is a browser that has signed in.
type Visit struct {
	Digest string      `json:"digest"`
	Scopes auth.Scopes `json:"scopes"`
	Ends   time.Time   `json:"ends"`

	life context.Context
	end  context.CancelFunc
}

// Life ends when the visit expires or the browser signs out.
func (v *Visit) Life() context.Context { return v.life }

func (v *Visit) begin() { v.life, v.end = context.WithDeadline(context.Background(), v.Ends) }

// over reads the clock too, since timers stand still while a machine sleeps.
func (v *Visit) over() bool { return v.life.Err() != nil || !time.Now().Before(v.Ends) }

type link struct {
	scopes  auth.Scopes
	stay    time.Duration
	expires time.Time
}

type storedVisits struct {
	Version int      `json:"version"`
	Visits  []*Visit `json:"visits"`
}

// Visits turns one-time links into tokens, which outlast a restart. It is safe for concurrent use.
//
// Its methods take the gateway's shared secret: a link or a token works only under the one that it was made with.
type Visits struct {
	Home *auth.Home

	mu     sync.Mutex
	links  map[string]link // by digest
	loaded bool
	visits []*Visit
}

// digest is all that is kept of a link or a token. Without the token it tells nothing of the secret.
func digest(token, secret string) string { return jscompat.Hash([]byte(token + "\x00" + secret)) }

// Invite returns the code of a link.
func (s *Visits) Invite(secret string, scopes auth.Scopes, stay time.Duration) (code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.links == nil {
		s.links = map[string]link{}
	}
	now, code := time.Now().Round(0), rand.Text()
	maps.DeleteFunc(s.links, func(_ string, l link) bool { return !now.Before(l.expires) })
	s.links[digest(code, secret)] = link{scopes, stay, now.Add(LinkLife)}
	return code
}

// Redeem spends a link, and returns the visit with its token.
func (s *Visits) Redeem(secret, code string) (v *Visit, token string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l, now := s.links[digest(code, secret)], time.Now().Round(0)
	if !now.Before(l.expires) {
		return nil, "", ErrLinkSpent
	} else if err := s.load(); err != nil {
		return nil, "", err
	}
	delete(s.links, digest(code, secret))
	token = rand.Text()
	v = &Visit{Digest: digest(token, secret), Scopes: l.scopes, Ends: now.Add(l.stay)}
	v.begin()
	if s.visits = append(slices.DeleteFunc(s.visits, (*Visit).over), v); len(s.visits) > maxVisits {
		s.visits[0].end()
	}
	return v, token, s.save()
}

// Find returns the visit that has a token.
func (s *Visits) Find(secret, token string) (*Visit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.load(); err != nil {
		return nil, err
	}
	wanted := digest(token, secret)
	for _, v := range s.visits {
		if v.Digest == wanted && !v.over() {
			return v, nil
		}
	}
	return nil, ErrSignedOut
}

// End signs a browser out.
func (s *Visits) End(v *Visit) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer v.end() // last, so that a browser that is told stays signed out after a crash
	s.visits = slices.DeleteFunc(s.visits, func(other *Visit) bool { return other == v })
	return s.save()
}

// EndAll withdraws every link, signs every browser out, and returns how many those were.
func (s *Visits) EndAll() (ended int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.links)
	if err := s.load(); err != nil {
		return 0, err
	}
	for _, v := range s.visits {
		if !v.over() {
			defer v.end() // as in End
			ended++
		}
	}
	s.visits = nil
	return ended, s.save()
}

// load waits for the first browser, so that a start does not pay for it.
func (s *Visits) load() error {
	if s.loaded {
		return nil
	}
	var stored storedVisits
	if err := s.Home.Load(visitsFile, &stored); err != nil {
		return err
	}
	for _, v := range stored.Visits {
		if v != nil {
			v.begin()
			s.visits = append(s.visits, v)
		}
	}
	s.loaded = true
	return nil
}

func (s *Visits) save() error {
	s.visits = slices.DeleteFunc(s.visits, (*Visit).over)
	return s.Home.Save(visitsFile, storedVisits{1, s.visits})
}
