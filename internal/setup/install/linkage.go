package install

import (
	"context"
	"os/exec"
	"regexp"
	"strings"

	"github.com/pkg/errors"
)

var (
	lddResolved = regexp.MustCompile(`(?m)^\t(\S+) => (/.*) \(0x[0-9a-f]+\)$`)
	lddProblem  = regexp.MustCompile(`(?m)^.*(not found|undefined symbol: _ZN?K?(2at|3c10|5torch|St)).*$`)
)

// Linkage asks the system's loader which files a library loads, by the names
// that it wants them under. It fails if the library would not load.
func Linkage(ctx context.Context, library string) (map[string]string, error) {
	cmd := exec.CommandContext(ctx, "ldd", "-r", library)
	cmd.Env = append(cmd.Environ(), "LC_ALL=C", "LD_PRELOAD=")
	out, err := cmd.CombinedOutput()
	if problems := lddProblem.FindAllString(string(out), 5); problems != nil {
		return nil, errors.Errorf("%s would not load:\n%s", library, strings.Join(problems, "\n"))
	}
	if err != nil {
		return nil, errors.Wrapf(err, "ldd %s: %s", library, out)
	}
	files := map[string]string{}
	for _, match := range lddResolved.FindAllStringSubmatch(string(out), -1) {
		files[match[1]] = match[2]
	}
	return files, nil
}
