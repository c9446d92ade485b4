package sandbox

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// Stream returns f, with its deadlines and its errors, read and written by raw system calls. The first
// ordinary call after an idle moment wakes the Go runtime's monitor thread, which doubles the context
// switches of a process that exchanges small messages. A call that cannot block needs no monitor.
//
// It clears any deadline, and takes one reader at a time. A file that Go does not poll is returned as it is.
// Nobody may make f blocking while it is in use, for then a read would stop the whole process.
func Stream(f *os.File) io.ReadWriter {
	conn, err := f.SyscallConn()
	if err != nil || f.SetDeadline(time.Time{}) != nil {
		return f
	}
	return &stream{file: f, conn: conn}
}

// ordinaryEvery is how often a read does wake the monitor. If the peer always answered at once,
// nothing else would make the reader give way to other goroutines.
const ordinaryEvery = 64

// A stream leaves every failure, and the end of input, for the file to meet again and report.
type stream struct {
	file  *os.File
	conn  syscall.RawConn
	reads uint
}

func (s *stream) Read(p []byte) (n int, err error) {
	if s.reads++; s.reads%ordinaryEvery == 0 {
		return s.file.Read(p)
	}
	_ = s.conn.Read(func(fd uintptr) bool {
		n, err = read(fd, p)
		return !errors.Is(err, syscall.EAGAIN)
	})
	if n <= 0 {
		return s.file.Read(p)
	}
	return n, nil
}

func (s *stream) Write(p []byte) (n int, err error) {
	_ = s.conn.Write(func(fd uintptr) bool {
		n, _ = write(fd, p)
		return true
	})
	if n = max(n, 0); n == len(p) {
		return n, nil
	}
	rest, err := s.file.Write(p[n:])
	return n + rest, err
}
