package progress

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

// StampOfInfo is StampOf for a file that has been examined.
func StampOfInfo(info fs.FileInfo) Stamp {
	s := info.Sys().(*syscall.Stat_t)
	return Stamp{
		device: s.Dev, inode: s.Ino, size: s.Size, modified: s.Mtim.Nano(), changed: s.Ctim.Nano(),
		about: [...]uint32{s.Mode, s.Uid, s.Gid, uint32(s.Nlink)},
	}
}

func setAttribute(path, name string, data []byte) error { return unix.Setxattr(path, name, data, 0) }

func getAttribute(path, name string, into []byte) (int, error) {
	return unix.Getxattr(path, name, into)
}
