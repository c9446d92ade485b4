// Package rawio reads and writes pipes without waking the Go runtime's monitor thread.
//
// The first ordinary system call after an idle moment wakes that thread, which then polls every 20 µs.
// In a process that only passes small messages on, this doubles the context switches. A call that
// cannot block needs no monitor.
package rawio

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// Wrap returns a stream that behaves as f does, with its deadlines and its errors. It clears any
// deadline that is set. A file that Go does not poll is returned as it is. Nobody may make f blocking
// afterwards, for then a read would stop the whole process.
func Wrap(f *os.File) io.ReadWriter {
	conn, err := f.SyscallConn()
	if err != nil || f.SetDeadline(time.Time{}) != nil {
		return f
	}
	return &stream{f, conn}
}

// TryWrite writes what a pipe that Go polls takes at once. An error is left for an ordinary write to meet.
func TryWrite(conn syscall.RawConn, p []byte) (n int) {
	_ = conn.Write(func(fd uintptr) bool {
		n, _ = write(fd, p)
		return true
	})
	return max(n, 0)
}

// A stream leaves every failure, and the end of input, for the file to meet again and report.
type stream struct {
	file *os.File
	conn syscall.RawConn
}

func (s *stream) Read(p []byte) (n int, err error) {
	_ = s.conn.Read(func(fd uintptr) bool {
		n, err = read(fd, p)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if n <= 0 {
		return s.file.Read(p)
	}
	return n, nil
}

func (s *stream) Write(p []byte) (int, error) {
	n := TryWrite(s.conn, p)
	if n == len(p) {
		return n, nil
	}
	rest, err := s.file.Write(p[n:])
	return n + rest, err
}
