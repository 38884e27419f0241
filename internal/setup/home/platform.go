package home

import (
	"runtime"
	"strings"

	"github.com/pkg/errors"
	"golang.org/x/sys/cpu"
)

// CheckPlatform refuses a system or a CPU for which there is no runtime.
func CheckPlatform() error { return checkPlatform(runtime.GOOS, runtime.GOARCH) }

func checkPlatform(system, arch string) error {
	if system == "linux" && (arch == "amd64" || arch == "arm64") {
		return nil
	}
	return errors.Errorf("ndtorch runs on linux/amd64 and linux/arm64, and this is %s/%s; use a container or a machine of one of those", system, arch)
}

// CheckCPU refuses a runtime that would end the process on this CPU as it loads.
func CheckCPU(dir string) error {
	if runtime.GOARCH != "arm64" || cpu.ARM64.HasATOMICS {
		return nil
	}
	return checkWithoutAtomics(dir)
}

// libtorch 2.10's allocator was compiled for ARMv8.1: github.com/pytorch/pytorch/issues/174344.
func checkWithoutAtomics(dir string) error {
	m, err := ReadManifest(dir)
	if err == nil && strings.HasPrefix(m.TorchVersion, "2.10.") {
		return errors.Errorf("libtorch %s needs the atomic instructions of ARMv8.1, which this CPU lacks; "+
			"run `%s --torch-version 2.13`", m.TorchVersion, SetupCommand)
	}
	return err
}
