package proc

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// A keeper is this same executable, started under keeperName in a session of its own. It has the child's
// streams as its own, and a socket to its owner as controlFD. The owner writes the launch and then a byte
// for each signal it wants sent. The keeper writes the line "PID ERRNO", later the child's wait status,
// and exits 0 once no descendant is left. The end of the socket tells it that the owner has died.
const (
	keeperName = "ockit-keeper"
	controlFD  = 3

	// orphanGrace is the time between SIGTERM and SIGKILL for processes whose parent or owner has gone.
	orphanGrace = 500 * time.Millisecond
	// sweepEvery paces the search for orphans, whose adoption raises no signal.
	sweepEvery = 20 * time.Millisecond
)

// Being an init function, this cannot be forgotten by a binary or a test that starts a kept child.
func init() {
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		syscall.Exit(keep())
	}
}

// keeper is the state of the keeper process. One goroutine both reaps and signals,
// so no pid can be reused between being found and being signalled.
type keeper struct {
	control io.Writer
	leader  int
	reaped  bool           // the leader has exited
	level   syscall.Signal // zero, SIGTERM or SIGKILL; it only rises
	warned  map[int]bool   // groups that have had their one SIGTERM
}

func keep() int {
	syscall.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	in := bufio.NewReader(control)
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGCHLD, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	pid, err := adopt(in)
	errno, _ := errors.AsType[syscall.Errno](err)
	fmt.Fprintln(control, pid, int(errno))
	if err != nil {
		return 1
	}
	orders := make(chan syscall.Signal)
	go func() {
		for order, err := in.ReadByte(); err == nil; order, err = in.ReadByte() {
			orders <- syscall.Signal(order)
		}
		signals <- syscall.SIGHUP
	}()
	k := keeper{control: control, leader: pid, warned: map[int]bool{}}
	k.watch(signals, orders)
	return 0
}

// adopt starts the child and lets go of its streams, so that their ends are seen on both sides.
func adopt(in *bufio.Reader) (pid int, err error) {
	l, err := readLaunch(in)
	if err != nil {
		return 0, err
	}
	sys, err := becomeReaper()
	if err != nil {
		return 0, err
	}
	defer closeAll([]*os.File{os.Stdin, os.Stdout, os.Stderr})
	return syscall.ForkExec(l.path, l.argv, &syscall.ProcAttr{Dir: l.dir, Env: l.env, Files: []uintptr{0, 1, 2}, Sys: sys})
}

// watch returns when the whole tree is gone.
func (k *keeper) watch(signals <-chan os.Signal, orders <-chan syscall.Signal) {
	var orphaned bool
	var deadline, again <-chan time.Time
	for k.reap() {
		if (orphaned || k.reaped) && k.level != syscall.SIGKILL && deadline == nil {
			k.level, deadline = syscall.SIGTERM, time.After(orphanGrace)
		}
		if k.level != 0 {
			k.sweep()
			again = time.After(sweepEvery)
		}
		select {
		case sig := <-signals:
			orphaned = orphaned || sig != syscall.SIGCHLD
		case order := <-orders:
			if k.level != syscall.SIGKILL {
				k.level = order
			}
		case <-deadline:
			k.level = syscall.SIGKILL
		case <-again:
		}
	}
}

// reap collects the dead, and reports whether anything still lives.
func (k *keeper) reap() bool {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil); {
		case errors.Is(err, syscall.ECHILD):
			return straysRemain(k.leader)
		case pid == 0:
			return true
		case pid == k.leader:
			k.reaped = true
			fmt.Fprintln(k.control, uint32(status))
		}
	}
}

// sweep signals every process group of the tree that can be seen from here.
func (k *keeper) sweep() {
	for _, group := range groups(k.leader, k.reaped) {
		if k.level == syscall.SIGKILL || !k.warned[group] {
			k.warned[group] = true
			_ = syscall.Kill(-group, k.level) // a survivor shows as a keeper that does not finish
		}
	}
}
