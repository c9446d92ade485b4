package cron

import (
	"errors"
	"fmt"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"
)

const (
	// searchYears is enough for the rarest date, a 29 February on a given weekday.
	searchYears = 40
	allHours    = 1<<24 - 1
)

// expression is a cron expression in a time zone, with the meaning that OpenClaw's croner gives it.
type expression struct {
	fields gocron.SpecSchedule
	zone   *time.Location
}

func parseExpression(text string, zone *time.Location) (expression, error) {
	options := gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow | gocron.Descriptor | gocron.Extended | gocron.DowOrDom
	fields := strings.Fields(text)
	switch count := len(fields); {
	case strings.Contains(text, "="):
		return expression{}, errors.New("a time zone belongs in tz")
	case count == 1 && fields[0][0] == '@':
		fields[0] = strings.ToLower(fields[0])
	case count < 5 || count > 7:
		return expression{}, fmt.Errorf("it needs 5 fields, or 6 with seconds, or 7 with a year, and has %d", count)
	default:
		weekdays := &fields[4]
		if count > 5 {
			options, weekdays = options|gocron.Second, &fields[5]
		}
		if count > 6 {
			options |= gocron.Year
		}
		rest, both := strings.CutPrefix(*weekdays, "+")
		if *weekdays = spellLast(rest); both {
			options &^= gocron.DowOrDom
		}
	}
	parsed, err := gocron.MustNewParser(options).WithMaxSearchYears(searchYears).Parse(strings.Join(fields, " "))
	if err != nil {
		return expression{}, err
	}
	spec, ok := parsed.(*gocron.SpecSchedule)
	if !ok {
		return expression{}, errors.New("it names no time")
	}
	return expression{*spec, zone}, nil
}

// spellLast rewrites "5L", the last Friday of a month, as the "5#L" that the parser knows.
func spellLast(weekdays string) string {
	days := strings.Split(strings.ToUpper(weekdays), ",")
	for i, day := range days {
		if name, last := strings.CutSuffix(day, "L"); last && !strings.HasSuffix(name, "#") {
			days[i] = name + "#L"
		}
	}
	return strings.Join(days, ",")
}

// next returns the first match after a moment, or the zero time. A job of every hour follows the real time.
// Any other follows the clock on the wall, so that it runs once on a day when that clock is changed.
func (e expression) next(after time.Time) time.Time {
	if e.fields.Hour&allHours == allHours {
		e.fields.Location = e.zone
		return e.fields.Next(after)
	}
	e.fields.Location = time.UTC
	wall := after.UTC().Add(offsetAt(after, e.zone))
	for {
		if wall = e.fields.Next(wall); wall.IsZero() {
			return wall
		}
		if moment := momentOf(wall, e.zone); moment.After(after) {
			return moment
		}
	}
}

// momentOf returns when a zone's clocks first show wall, whose own zone is UTC. A time that they skip is moved
// forward by the size of the gap. time.Date promises neither.
func momentOf(wall time.Time, zone *time.Location) time.Time {
	before, after := offsetAt(wall.AddDate(0, 0, -1), zone), offsetAt(wall.AddDate(0, 0, 1), zone)
	if offsetAt(wall.Add(-before), zone) != before && offsetAt(wall.Add(-after), zone) == after {
		return wall.Add(-after)
	}
	return wall.Add(-before)
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
