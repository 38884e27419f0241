package threads

import (
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"
)

// quota returns the tightest CPU quota of the process's control group and those above it, in
// CPUs rounded up, or MaxInt if there is none. Root is the top of the file system.
//
// A container may see its own group as the top one, under a name that leads nowhere. Going up finds it.
func quota(root fs.FS) int {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup") // Other systems have none.
	tightest := math.MaxInt
	for line := range strings.Lines(string(groups)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, files := "sys/fs/cgroup", []string{"cpu.max"}
		if slices.Contains(strings.Split(controllers, ","), "cpu") { // the first version of control groups
			mount, files = "sys/fs/cgroup/cpu", []string{"cpu.cfs_quota_us", "cpu.cfs_period_us"}
		} else if controllers != "" {
			continue
		}
		for dir := path.Join(mount, path.Clean("/"+group)); strings.HasPrefix(dir, mount); dir = path.Dir(dir) {
			tightest = min(tightest, readQuota(root, dir, files))
		}
	}
	return tightest
}

// readQuota reads files that together give a time and the period in which it may be used.
func readQuota(root fs.FS, dir string, files []string) int {
	var text string
	for _, name := range files {
		content, _ := fs.ReadFile(root, path.Join(dir, name))
		text += string(content) + " "
	}
	var allowed, period int
	if _, err := fmt.Sscan(text, &allowed, &period); err != nil || allowed <= 0 || period <= 0 { // as for "max" and -1
		return math.MaxInt
	}
	return (allowed + period - 1) / period
}
