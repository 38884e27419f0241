package home

import (
	"runtime"

	"github.com/pkg/errors"
)

// CheckPlatform refuses a system or a CPU for which there is no runtime.
func CheckPlatform() error { return checkPlatform(runtime.GOOS, runtime.GOARCH) }

func checkPlatform(system, cpu string) error {
	if system == "linux" && (cpu == "amd64" || cpu == "arm64") {
		return nil
	}
	return errors.Errorf("ndtorch runs on linux/amd64 and linux/arm64, and this is %s/%s; use a container or a machine of one of those", system, cpu)
}
