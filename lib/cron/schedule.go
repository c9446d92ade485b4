package cron

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// The kinds of a Schedule.
const (
	At    = "at"
	Every = "every"
	Cron  = "cron"
)

const (
	// minEveryMs keeps a mistaken unit from filling the disk with runs.
	minEveryMs = 1000
	// maxMs is the last moment of the year 9999.
	maxMs = 253402300799999
	// isoTime is the form of JavaScript's toISOString.
	isoTime = "2006-01-02T15:04:05.000Z"
)

// Schedule says when a job runs. Times are milliseconds since 1970, and 0 is never.
type Schedule struct {
	Kind string `json:"kind"`
	At   string `json:"at,omitzero"`

	EveryMs int64 `json:"everyMs,omitzero"`
	// AnchorMs is a moment from which the intervals are counted. The default is when the job was made.
	AnchorMs *int64 `json:"anchorMs,omitzero"`

	Expr string `json:"expr,omitzero"`
	TZ   string `json:"tz,omitzero"` // "" is the zone of this machine
	// StaggerMs delays each job by its own fixed part of this window.
	StaggerMs int64 `json:"staggerMs,omitzero"`
}

// Once returns the schedule of one run.
func Once(t time.Time) Schedule { return Schedule{Kind: At, At: t.UTC().Format(isoTime)} }

// String describes a schedule for people.
func (s Schedule) String() string {
	switch s.Kind {
	case At:
		return "at " + s.At
	case Every:
		return fmt.Sprint("every ", time.Duration(s.EveryMs)*time.Millisecond)
	}
	return strings.TrimSpace(s.Expr + " " + s.TZ)
}

// check refuses a schedule that is malformed, and gives a time its one spelling.
func (s *Schedule) check() error {
	var own Schedule
	switch s.Kind {
	case At:
		t, err := ParseTime(s.At, time.UTC)
		if err != nil {
			return err
		}
		own = Once(t)
		s.At = own.At
	case Every:
		if s.EveryMs < minEveryMs || s.EveryMs > maxMs || s.AnchorMs != nil && (*s.AnchorMs < 0 || *s.AnchorMs > maxMs) {
			return errors.New("everyMs must be at least 1000, and it and anchorMs must stay within the years 1970 to 9999")
		}
		own = Schedule{Kind: Every, EveryMs: s.EveryMs, AnchorMs: s.AnchorMs}
	case Cron:
		if _, err := s.expression(); err != nil {
			return err
		} else if s.StaggerMs < 0 || s.StaggerMs > maxMs {
			return errors.New("staggerMs is out of range")
		}
		own = Schedule{Kind: Cron, Expr: s.Expr, TZ: s.TZ, StaggerMs: s.StaggerMs}
	default:
		return fmt.Errorf(`the schedule's kind must be "at", "every" or "cron", not %.40q`, s.Kind)
	}
	if own != *s {
		return fmt.Errorf("a schedule of kind %q has a field of another kind", s.Kind)
	}
	return nil
}

func (s Schedule) expression() (expression, error) {
	zone, err := Zone(s.TZ)
	if err != nil {
		return expression{}, err
	}
	e, err := parseExpression(s.Expr, zone)
	if err != nil {
		return e, fmt.Errorf("the cron expression %.100q: %w", s.Expr, err)
	}
	return e, nil
}

// next returns the job's first time after now. That of a one-shot job may be past.
func (j *Job) next(now int64) (int64, error) {
	s := j.Schedule
	switch s.Kind {
	case At:
		t, err := ParseTime(s.At, time.UTC)
		return max(1, t.UnixMilli()), err
	case Every:
		anchor := *cmp.Or(s.AnchorMs, &j.CreatedAtMs)
		if now < anchor {
			return anchor, nil
		}
		return now + s.EveryMs - (now-anchor)%s.EveryMs, nil
	}
	e, err := s.expression()
	if err != nil {
		return 0, err
	}
	delay := int64(crc32.ChecksumIEEE([]byte(j.ID))) % max(1, s.StaggerMs)
	if t := e.next(time.UnixMilli(now - delay)); !t.IsZero() {
		return t.UnixMilli() + delay, nil
	}
	return 0, nil
}

// Zone returns the time zone with an IANA name, or that of this machine for "".
func Zone(name string) (*time.Location, error) {
	return time.LoadLocation(cmp.Or(strings.TrimSpace(name), "Local"))
}

// ParseTime reads a date or a time of ISO 8601. One without an offset is in zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	spelled := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if wall, err := time.Parse(layout, spelled); err == nil {
			return momentOf(wall, zone), nil
		}
		for _, offset := range []string{"Z07:00", "Z0700"} {
			if t, err := time.Parse(layout+offset, spelled); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as 2027-03-01T09:00:00Z", text)
}

// ParseDuration reads a length of time such as 90s, 1h30m or 2d.
func ParseDuration(text string) (time.Duration, error) {
	const longest = 100 * 365 * 24 * time.Hour
	wrong := fmt.Errorf("%.40q is not a length of time such as 90s, 1h30m or 2d", text)
	rest, days := strings.ToLower(strings.TrimSpace(text)), 0.0
	if count, after, found := strings.Cut(rest, "d"); found {
		var err error
		if days, err = strconv.ParseFloat(count, 64); err != nil || !unicode.IsDigit(rune(count[0])) || days > longest.Hours()/24 {
			return 0, wrong
		}
		rest = cmp.Or(after, "0")
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || d > longest {
		return 0, wrong
	}
	return d + time.Duration(days*float64(24*time.Hour)), nil
}
