package cron

import (
	"strings"
	"testing"
	"time"
)

func ms(t *testing.T, text string) int64 {
	t.Helper()
	moment, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return moment.UnixMilli()
}

func TestCronExpressions(t *testing.T) {
	for _, c := range []struct{ why, expr, zone, from, want string }{
		{"either day", "0 9 15 * 1", "UTC", "2027-01-10T00:00:00Z", "2027-01-11T09:00:00Z 2027-01-15T09:00:00Z 2027-01-18T09:00:00Z"},
		{"both days", "0 9 15 * +1", "UTC", "2027-01-10T00:00:00Z", "2027-02-15T09:00:00Z 2027-03-15T09:00:00Z 2027-11-15T09:00:00Z"},
		{"last Friday", "0 0 * * 5L", "UTC", "2027-01-01T00:00:00Z", "2027-01-29T00:00:00Z 2027-02-26T00:00:00Z"},
		{"last day", "0 0 L * *", "UTC", "2027-01-31T00:00:00Z", "2027-02-28T00:00:00Z"},
		{"second Tuesday", "0 0 * * tue#2", "UTC", "2027-01-01T00:00:00Z", "2027-01-12T00:00:00Z"},
		{"Sunday as 7", "0 0 * * 7", "UTC", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z"},
		{"seconds", " */20  * * * * * ", "UTC", "2027-01-01T00:00:20Z", "2027-01-01T00:00:40Z 2027-01-01T00:01:00Z"},
		{"a year", "0 0 0 1 1 * 2040", "UTC", "2027-01-01T00:00:00Z", "2040-01-01T00:00:00Z"},
		{"a nickname", "@daily", "Asia/Kolkata", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00+05:30"},
		{"a rare date", "0 0 29 2 +1", "UTC", "2027-01-01T00:00:00Z", "2044-02-29T00:00:00Z"},
		{"a skipped time", "30 2 * * *", "America/New_York", "2027-03-13T12:00:00Z", "2027-03-14T03:30:00-04:00 2027-03-15T02:30:00-04:00"},
		{"a skipped midnight", "0 0 * * *", "America/Havana", "2027-03-13T12:00:00Z", "2027-03-14T01:00:00-04:00 2027-03-15T00:00:00-04:00"},
		{"a repeated time", "30 1 * * *", "America/New_York", "2027-11-06T12:00:00Z", "2027-11-07T01:30:00-04:00 2027-11-08T01:30:00-05:00"},
		{"from within the repeat", "30 2 * * *", "Europe/Berlin", "2027-10-31T02:10:00+01:00", "2027-11-01T02:30:00+01:00"},
		{"every hour of a long day", "30 * * * *", "Europe/Berlin", "2027-10-31T02:00:00+02:00", "2027-10-31T02:30:00+02:00 2027-10-31T02:30:00+01:00"},
	} {
		job, now := Job{Spec: Spec{Schedule: Schedule{Kind: Cron, Expr: c.expr, TZ: c.zone}}}, ms(t, c.from)
		for want := range strings.FieldsSeq(c.want) {
			next, err := job.next(now)
			if now = ms(t, want); next != now || err != nil {
				t.Errorf("%s: %q gave %v, %v; want %s", c.why, c.expr, time.UnixMilli(next).UTC(), err, want)
			}
		}
	}
}

func TestIntervalsAndStaggerDoNotDrift(t *testing.T) {
	job := Job{ID: "x", CreatedAtMs: 500, Spec: Spec{Schedule: Schedule{Kind: Every, EveryMs: 1000}}}
	for now, want := range map[int64]int64{0: 500, 500: 1500, 1499: 1500, 99_700: 100_500} {
		if got, _ := job.next(now); got != want {
			t.Errorf("after %d: %d, want %d", now, got, want)
		}
	}
	job.Schedule = Schedule{Kind: Cron, Expr: "0 * * * *", TZ: "UTC", StaggerMs: 300_000}
	hour := ms(t, "2027-01-01T10:00:00Z")
	first, _ := job.next(hour)
	second, _ := job.next(first)
	if first <= hour || first >= hour+300_000 || second != first+3_600_000 {
		t.Errorf("staggered by %d, and then by %d", first-hour, second-hour)
	}
}

func TestFailuresBackOff(t *testing.T) {
	for kind, want := range map[string][]int64{At: {30_000, 60_000, 300_000, 0}, Every: {31_000, 61_000, 301_000, 901_000, 3_601_000, 3_601_000}} {
		job := Job{Spec: Spec{Enabled: new(true), Schedule: Schedule{Kind: kind, EveryMs: 1000}}}
		for i, next := range want {
			job.note(Report{Result: Result{Status: Failed}})
			if job.advance(0); job.State.NextRunAtMs != next || *job.Enabled != (next != 0) {
				t.Errorf("%s, failure %d: next at %d, enabled %v", kind, i+1, job.State.NextRunAtMs, *job.Enabled)
			}
		}
	}
}

func TestTimesAndLengths(t *testing.T) {
	berlin, _ := Zone("Europe/Berlin")
	for _, text := range []string{"2027-07-01T09:00", "2027-07-01 09:00:00", "2027-07-01t07:00:00.000z", "2027-07-01T03:00-04:00", "2027-07-01T12:30+0530"} {
		if got, err := ParseTime(text, berlin); got.UnixMilli() != ms(t, "2027-07-01T07:00:00Z") {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for text, want := range map[string]time.Duration{"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1.5d": 36 * time.Hour, "2D12H": 60 * time.Hour} {
		if got, err := ParseDuration(text); got != want {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "5", "d", "-1h", "-1d", "1d-1h", "nand", "9e9d", "soon"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q is taken as %v", text, got)
		}
	}
}

func TestActiveHours(t *testing.T) {
	at := time.UnixMilli(ms(t, "2027-01-01T22:00:00Z")) // 07:00 in Tokyo
	for window, want := range map[hours]bool{
		{"07:00", "08:00", ""}: true, {"06:00", "07:00", ""}: false, {"23:00", "07:01", ""}: true,
		{"07:00", "07:00", ""}: false, {"21:00", "24:00", "UTC"}: true,
	} {
		keys := agentKeys{UserTimezone: "Asia/Tokyo", Heartbeat: &heartbeat{ActiveHours: &window}}
		if got, err := keys.awake(at); got != want || err != nil {
			t.Errorf("%v: %v, %v", window, got, err)
		}
	}
}
