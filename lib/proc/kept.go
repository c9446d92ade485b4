package proc

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// kept is the owner's side of a child with a keeper.
type kept struct {
	keeper  *os.Process
	control *os.File
	in      *bufio.Reader
}

func startKept(l launch, stdio []*os.File) (child, int, error) {
	k, err := startKeeper(stdio)
	if err != nil {
		return nil, 0, fmt.Errorf("keeper: %w", err)
	}
	var pid, errno int
	if _, err = k.control.WriteString(l.marshal()); err == nil {
		_, err = fmt.Fscanln(k.in, &pid, &errno)
	}
	if err == nil && pid != 0 {
		return k, pid, nil
	}
	k.control.Close()
	state, _ := k.keeper.Wait()
	if errno != 0 {
		return nil, 0, syscall.Errno(errno)
	}
	return nil, 0, fmt.Errorf("keeper: %v", state)
}

func startKeeper(stdio []*os.File) (*kept, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	l := launch{path: self, argv: []string{keeperName}, env: []string{"GOMAXPROCS=1"}}
	keeper, err := l.start(append(slices.Clip(stdio), theirs), &syscall.SysProcAttr{Setsid: true})
	if err != nil {
		ours.Close()
		return nil, err
	}
	return &kept{keeper, ours, bufio.NewReaderSize(ours, 64)}, nil
}

// socketPair returns connected sockets, of which ours supports deadlines.
func socketPair() (ours, theirs *os.File, err error) {
	// No child may start before the flag is set: a copy of our end would hide our death from the keeper.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	_ = syscall.SetNonblock(fds[0], true) // cannot fail on a new socket
	return os.NewFile(uintptr(fds[0]), "keeper"), os.NewFile(uintptr(fds[1]), "owner"), nil
}

func (k *kept) signal(sig syscall.Signal) error {
	_, err := k.control.Write([]byte{byte(sig)})
	if errors.Is(err, os.ErrClosed) || errors.Is(err, syscall.EPIPE) {
		return nil // the keeper has finished, and wait says how
	}
	return err
}

func (k *kept) wait() (Exit, error) {
	defer k.control.Close()
	exit := unknownExit
	var status uint32
	if _, err := fmt.Fscanln(k.in, &status); err == nil {
		exit = exitOf(syscall.WaitStatus(status))
	}
	_ = k.control.SetReadDeadline(time.Now().Add(killLimit))
	if _, err := k.in.ReadByte(); errors.Is(err, os.ErrDeadlineExceeded) {
		go k.keeper.Wait() //nolint:errcheck // it keeps trying, and must not become a zombie
		return exit, fmt.Errorf("%w: a descendant outlived SIGKILL", ErrUnconfirmed)
	}
	if state, err := k.keeper.Wait(); err != nil || !state.Success() {
		return exit, fmt.Errorf("%w: the keeper ended early (%v)", ErrUnconfirmed, state)
	}
	return exit, nil
}

// marshal writes two counts and then every string, each ended by NUL. The launch does not travel as the
// keeper's own arguments and environment, which would steer its runtime and make it a target of pkill -f.
func (l launch) marshal() string {
	fields := slices.Concat([]string{strconv.Itoa(len(l.argv)), strconv.Itoa(len(l.env)), l.path, l.dir}, l.argv, l.env)
	return strings.Join(fields, "\x00") + "\x00"
}

func readLaunch(in *bufio.Reader) (l launch, err error) {
	next := func() (field string) {
		if err == nil {
			field, err = in.ReadString(0)
		}
		return strings.TrimSuffix(field, "\x00")
	}
	args, _ := strconv.Atoi(next())
	vars, _ := strconv.Atoi(next())
	l.path, l.dir = next(), next()
	for range args {
		l.argv = append(l.argv, next())
	}
	for range vars {
		l.env = append(l.env, next())
	}
	return l, err
}
