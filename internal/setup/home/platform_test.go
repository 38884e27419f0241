package home

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnUnsupportedPlatformIsNamed(t *testing.T) {
	assert.NoError(t, checkPlatform("linux", "amd64"))
	assert.NoError(t, checkPlatform("linux", "arm64"))
	for _, platform := range []string{"darwin/arm64", "windows/amd64", "linux/386", "linux/riscv64", "android/arm64"} {
		system, cpu, _ := strings.Cut(platform, "/")
		assert.ErrorContains(t, checkPlatform(system, cpu), "runs on linux/amd64 and linux/arm64, and this is "+platform)
	}
}

func TestOnlyLibtorch210NeedsArmsAtomics(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, Manifest{TorchVersion: "2.10.0"}.Write(dir))
	assert.ErrorContains(t, checkWithoutAtomics(dir), "setup --torch-version")
	require.NoError(t, Manifest{TorchVersion: "2.11.0"}.Write(dir))
	assert.NoError(t, checkWithoutAtomics(dir))
}
