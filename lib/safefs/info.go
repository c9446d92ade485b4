package safefs

import (
	"time"

	"golang.org/x/sys/unix"
)

// Info is what stat(2) says of a file. Two equal Infos describe the same, unchanged file.
type Info struct {
	Dev, Ino     uint64
	Size         int64
	Mtime, Ctime int64  // Unix nanoseconds
	Mode         uint32 // the raw st_mode, type bits included
	Links        uint32
	UID, GID     uint32
}

// IsRegular reports whether the file is an ordinary one.
func (i Info) IsRegular() bool { return i.Mode&unix.S_IFMT == unix.S_IFREG }

// IsDir reports whether the file is a folder.
func (i Info) IsDir() bool { return i.Mode&unix.S_IFMT == unix.S_IFDIR }

// IsSymlink reports whether the file is a symbolic link.
func (i Info) IsSymlink() bool { return i.Mode&unix.S_IFMT == unix.S_IFLNK }

// SameFile reports whether both describe one inode.
func (i Info) SameFile(other Info) bool { return i.Dev == other.Dev && i.Ino == other.Ino }

// MtimeMs returns the modification time with the rounding of Node's mtimeMs.
func (i Info) MtimeMs() float64 {
	t := time.Unix(0, i.Mtime)
	return float64(t.Unix()*1e3) + float64(t.Nanosecond())/1e6
}

// Stat describes the file at path, following a link.
func Stat(path string) (Info, error) { return statAt(unix.AT_FDCWD, path, path, 0) }

// Lstat describes the file at path, or the link itself.
func Lstat(path string) (Info, error) {
	return statAt(unix.AT_FDCWD, path, path, unix.AT_SYMLINK_NOFOLLOW)
}

func statAt(dir int, name, path string, flags int) (Info, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstatat(dir, name, &st, flags) })
	return infoOf(&st), pathError("stat", path, err)
}

//nolint:unconvert // the widths of these fields differ between platforms
func infoOf(st *unix.Stat_t) Info {
	return Info{
		Dev: uint64(st.Dev), Ino: st.Ino, Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(),
		Mode: uint32(st.Mode), Links: uint32(st.Nlink), UID: st.Uid, GID: st.Gid,
	}
}
