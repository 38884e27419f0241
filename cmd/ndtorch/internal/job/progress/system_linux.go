package progress

import (
	"fmt"

	"golang.org/x/sys/unix"
)

func stampOf(path string) (string, error) {
	var s unix.Stat_t
	if err := unix.Stat(path, &s); err != nil {
		return "unreadable", nil // an image, which is then a bad row
	}
	return fmt.Sprint(s.Ino, s.Size, s.Mtim, s.Ctim), nil
}

func setAttribute(path, name string, data []byte) error { return unix.Setxattr(path, name, data, 0) }

func getAttribute(path, name string, into []byte) (int, error) {
	return unix.Getxattr(path, name, into)
}
