package home

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnUnsupportedPlatformIsNamed(t *testing.T) {
	assert.NoError(t, checkPlatform("linux", "amd64"))
	assert.NoError(t, checkPlatform("linux", "arm64"))
	for _, platform := range []string{"darwin/arm64", "windows/amd64", "linux/386", "linux/riscv64", "android/arm64"} {
		system, cpu, _ := strings.Cut(platform, "/")
		assert.ErrorContains(t, checkPlatform(system, cpu), "runs on linux/amd64 and linux/arm64, and this is "+platform)
	}
}
