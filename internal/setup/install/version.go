package install

import (
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch"
)

// The wrapper compiles against libtorch 2.oldestMinor to 2.newestMinor.
const oldestMinor, newestMinor = 10, 14

var (
	versionPattern = regexp.MustCompile(`^v?(\d+)\.(\d+)(?:\.(\d+))?(?:\+cpu)?$`)
	pinPattern     = regexp.MustCompile(`(?m)^\s*- libtorch=([\d.]+)=(\S+)`)
)

// CheckVersion returns version as major.minor.patch, if it is supported.
func CheckVersion(version string) (string, error) {
	parts := versionPattern.FindStringSubmatch(version)
	if parts == nil {
		return "", errors.Errorf("%q is not a libtorch version; write it like %s", version, PinnedVersion())
	}
	if minor, _ := strconv.Atoi(parts[2]); parts[1] != "2" || minor < oldestMinor || minor > newestMinor {
		return "", errors.Errorf("libtorch %s is not supported: ndtorch needs 2.%d to 2.%d, and installs %s if none is named",
			version, oldestMinor, newestMinor, PinnedVersion())
	}
	series := parts[1] + "." + parts[2] + "."
	switch {
	case parts[3] != "":
		return series + parts[3], nil
	case strings.HasPrefix(PinnedVersion(), series):
		return PinnedVersion(), nil
	default:
		return series + "0", nil
	}
}

// PinnedVersion returns the libtorch version that setup installs by default.
func PinnedVersion() string {
	version, _ := pin()
	return version
}

func pin() (version, build string) {
	data, _ := ndtorch.Sources.ReadFile("third_party/libtorch.yml") // embedded, so it cannot fail
	parts := pinPattern.FindStringSubmatch(string(data))
	return parts[1], parts[2]
}

func condaSpec(version string) string {
	_, build := pin()
	if runtime.GOARCH != "amd64" {
		build = "cpu_generic*" // MKL exists for x86 only
	}
	return "libtorch=" + version + "=" + build
}
