package main

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"ockit/lib/cli"
	"ockit/lib/sandbox"
)

// withStdio runs a server on the standard streams, made non-blocking: a call that blocked in the kernel
// would hold up the only thread. It puts their mode back, because the next program of a script shares it.
func withStdio(serve func(in io.Reader, out io.Writer) error) error {
	in, restoreIn := polled(os.Stdin, unix.Stdin)
	defer restoreIn()
	out, restoreOut := polled(os.Stdout, unix.Stdout)
	defer restoreOut()
	return serve(in, out)
}

func polled(std *os.File, fd int) (stream io.ReadWriter, restore func()) {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || cli.IsTerminal(std) || unix.SetNonblock(fd, true) != nil {
		return std, func() {}
	}
	file := os.NewFile(uintptr(fd), std.Name())
	return sandbox.Stream(file), func() {
		_ = unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0) // it has just worked
		runtime.KeepAlive(file)
	}
}
