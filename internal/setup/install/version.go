package install

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

// The wrapper compiles against libtorch 2.oldestMinor to 2.newestMinor.
const oldestMinor, newestMinor = 10, 14

var versionPattern = regexp.MustCompile(`^v?(\d+)\.(\d+)(?:\.(\d+))?(?:\+cpu)?$`)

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

// request is the version that the user asked for. Its zero value accepts any.
type request struct {
	version  string // major.minor.patch
	anyPatch bool   // no patch was named, so that of version is only the first choice
}

func parseRequest(text string) (request, error) {
	version, err := CheckVersion(text)
	return request{version, strings.Count(text, ".") == 1}, err
}

func (r request) String() string {
	if r.anyPatch {
		return r.version[:strings.LastIndexByte(r.version, '.')]
	}
	return r.version
}

func (r request) accepts(version string) bool {
	return r.version == "" || r.version == version || r.anyPatch && strings.HasPrefix(version, r.String()+".")
}

// nearest returns the accepted version whose patch is closest to the first choice,
// the newer of two, or "" if none is accepted.
func (r request) nearest(versions []string) string {
	accepted := slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return !r.accepts(v) })
	if len(accepted) == 0 {
		return ""
	}
	distance := func(v string) int {
		d := numbers(v)[2] - numbers(r.version)[2]
		return max(d, -d)
	}
	return slices.MinFunc(accepted, func(a, b string) int { return cmp.Or(distance(a)-distance(b), compareVersions(b, a)) })
}

func compareVersions(a, b string) int { return slices.Compare(numbers(a), numbers(b)) }

// numbers returns a version's major, minor and patch.
func numbers(version string) []int {
	n := make([]int, 3)
	for i, part := range strings.SplitN(version, ".", len(n)) {
		n[i], _ = strconv.Atoi(part)
	}
	return n
}
