package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
)

// childArg marks the command line of a child.
const childArg = "__sandbox"

// Main returns at once, unless this process is a child from [Start]. Then it confines the process,
// runs serve and exits. Call it first in main.
func Main(serve func(Conn) error) {
	if len(os.Args) < 3 || os.Args[1] != childArg {
		return
	}
	if err := runChild(os.Args[3:], serve); err != nil && !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func runChild(args []string, serve func(Conn) error) error {
	var opts Options
	if _, err := fmt.Sscan(strings.Join(args, " "), &opts.Memory, &opts.MaxMessage, &opts.Unconfined); err != nil {
		return err
	}
	if err := errors.Join(syscall.SetNonblock(syscall.Stdin, true), syscall.SetNonblock(syscall.Stdout, true)); err != nil {
		return err
	}
	conn := newConn(os.NewFile(0, "stdin"), os.NewFile(1, "stdout"), opts.MaxMessage)
	level, err := None, bound(opts.Memory)
	if err == nil && !opts.Unconfined {
		level, err = confine()
	}
	if err != nil {
		return conn.Send(hello{Error: err.Error()})
	}
	if err := conn.Send(hello{Level: level}); err != nil {
		return err
	}
	return serve(conn)
}
