package threads

import (
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestTheBudgetIsHeldToTheQuota(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	const groups, top = "proc/self/cgroup", "sys/fs/cgroup/"
	for name, c := range map[string]struct {
		files    map[string]string
		variable string
		want     int
	}{
		"no control groups":      {want: 8},
		"no quota":               {files: map[string]string{groups: "0::/\n", top + "cpu.max": "max 100000\n"}, want: 8},
		"one CPU":                {files: map[string]string{groups: "0::/\n", top + "cpu.max": "100000 100000\n"}, want: 1},
		"a tenth":                {files: map[string]string{groups: "0::/\n", top + "cpu.max": "10000 100000\n"}, want: 1},
		"one and a half":         {files: map[string]string{groups: "0::/\n", top + "cpu.max": "75000 50000\n"}, want: 2},
		"more than there are":    {files: map[string]string{groups: "0::/\n", top + "cpu.max": "1600000 100000\n"}, want: 8},
		"the user's own setting": {files: map[string]string{groups: "0::/\n", top + "cpu.max": "10000 100000\n"}, variable: "8", want: 8},
		"a tighter group above": {want: 3, files: map[string]string{
			groups: "0::/a.slice/b:c.service\n", top + "a.slice/cpu.max": "300000 100000\n", top + "a.slice/b:c.service/cpu.max": "500000 100000\n",
		}},
		"the first version, in Docker": {want: 1, files: map[string]string{
			groups: "3:cpuset:/x\n2:cpu,cpuacct:/docker/1f\n0::/\n", top + "cpu/cpu.cfs_quota_us": "50000\n", top + "cpu/cpu.cfs_period_us": "100000\n",
		}},
		"the first version, with no quota": {want: 8, files: map[string]string{
			groups: "2:cpu:/\n", top + "cpu/cpu.cfs_quota_us": "-1\n", top + "cpu/cpu.cfs_period_us": "100000\n",
		}},
	} {
		t.Setenv("GOMAXPROCS", c.variable)
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.want, budget(root), name)
	}
}
