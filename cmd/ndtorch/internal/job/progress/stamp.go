package progress

import (
	"fmt"
	"os"
)

// Stamp is what the file system says of a file. Any write changes it, even one that keeps the size and puts
// the time of modification back. A file that cannot be examined has the zero one.
type Stamp struct {
	device, inode           uint64
	size, modified, changed int64
	about                   [4]uint32 // its permissions, owner, group and number of links
}

// StampOf follows links.
func StampOf(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return StampOfInfo(info)
}

// String leaves out the device, whose number may change when the machine starts.
func (s Stamp) String() string { return fmt.Sprint(s.inode, s.size, s.modified, s.changed) }

// SameFile reports whether two stamps are of one file, at any two times.
func (s Stamp) SameFile(other Stamp) bool {
	return s != Stamp{} && s.device == other.device && s.inode == other.inode
}

// SameContent reports whether the file has been left alone since, but for such things as chmod and ln.
func (s Stamp) SameContent(now Stamp) bool {
	// Inodes alone prove nothing: a mounted bucket may number its files anew.
	untouched := s.changed == now.changed || s.SameFile(now) && s.about != now.about
	return untouched && s.size == now.size && s.modified == now.modified
}
