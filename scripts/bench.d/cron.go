package main

import (
	"fmt"

	"ockit/lib/jsonrpc"
)

// cronJobs is how many jobs are stored before anything is timed.
const cronJobs = 200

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
	header(fmt.Sprintf("Work, with %d jobs or more", cronJobs), "ockit", "OpenClaw", "Times faster")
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
		return ask(conn, "cron.list", jsonrpc.Raw(`{"limit":200,"includeDeliveryPreviews":false}`), "Check the backups.")
	}
	for n := range cronJobs {
		if err := add(n); err != nil {
			return nil, err
		}
	}
	listing, err := medianOf(list)
	if err != nil {
		return nil, err
	}
	adding, err := medianOf(add)
	return []timing{{work: "List 200 jobs", wall: listing}, {work: "Add a job", wall: adding}}, err
}
