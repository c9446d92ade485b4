package main

import (
	"fmt"
	"time"

	"ockit/lib/jsonrpc"
)

// cronJobs stays below the number of writes that the real Gateway allows in a minute.
const cronJobs = 25

func cronSuite(dir string) error {
	var sides [][]timing
	for i, argv := range [][]string{ourGateway(), realGateway()} {
		home := fmt.Sprint(dir, "/", i)
		if err := writeFile(home+"/ws/MEMORY.md", ""); err != nil {
			return err
		}
		if err := writeFile(home+"/.openclaw/openclaw.json", fmt.Sprintf(serveConfig, home+"/ws")); err != nil {
			return err
		}
		err := withGateway(argv, home, func(g *gateway) error {
			times, err := measureCron(g)
			sides = append(sides, times)
			return err
		})
		if err != nil {
			return err
		}
	}
	header(fmt.Sprintf("Work, with %d jobs", cronJobs), "ockit", "OpenClaw", "Times faster")
	for i, ours := range sides[0] {
		row(ours.work, ms(ours.wall), ms(sides[1][i].wall), ratio(sides[1][i].wall, ours.wall))
	}
	return nil
}

func measureCron(g *gateway) (times []timing, err error) {
	conn, err := g.operator(nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	add := func(n int) error {
		const job = `{"name":"job %d","schedule":{"kind":"cron","expr":"%d 7 * * 1-5","tz":"Europe/Berlin"},
			"sessionTarget":"main","wakeMode":"now","payload":{"kind":"systemEvent","text":"Check the backups."}}`
		return ask(conn, "cron.add", jsonrpc.Raw(fmt.Sprintf(job, n, n%60)), "nextRunAtMs")
	}
	list := func(int) error {
		return ask(conn, "cron.list", jsonrpc.Raw(`{"includeDeliveryPreviews":false}`), "Check the backups.")
	}
	var adding []time.Duration
	for n := range cronJobs {
		began := time.Now()
		if err := add(n); err != nil {
			return nil, err
		}
		adding = append(adding, time.Since(began))
	}
	listing, err := medianOf(list)
	return []timing{{work: "Add a job", wall: median(adding)}, {work: "List the jobs", wall: listing}}, err
}
