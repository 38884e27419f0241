package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

func TestDoctorPassesOnAWorkingRuntime(t *testing.T) {
	t.Setenv("OMP_NUM_THREADS", "1")
	stdout, stderr, status := ndtorch(t, "doctor")
	require.Zero(t, status, stderr)
	assert.Regexp(t, `ok +engine +libtorch 2\.1\d`, stdout)
	assert.Regexp(t, `ok +test `, stdout)
	assert.Regexp(t, `note +threads +OMP_NUM_THREADS`, stdout)
}

func TestDoctorGivesTheFixForABrokenRuntime(t *testing.T) {
	for want, manifest := range map[string]*home.Manifest{
		"not installed":              nil,
		"another version of ndtorch": {SourceHash: "older"},
		"removed or replaced":        {SourceHash: home.SourceHash(), Libtorch: t.TempDir(), Fingerprint: "2.14.1/1"},
	} {
		dir := t.TempDir()
		if manifest != nil {
			require.NoError(t, os.Mkdir(filepath.Dir(home.Library(dir)), 0o755))
			require.NoError(t, os.WriteFile(home.Library(dir), nil, 0o644))
			require.NoError(t, manifest.Write(dir))
		}
		t.Setenv(home.Env, dir)
		stdout, stderr, status := ndtorch(t, "doctor")
		assert.Equal(t, exitFailure, status)
		assert.Regexp(t, `FAIL +runtime`, stdout)
		assert.Contains(t, stderr, want)
		assert.Contains(t, stderr, "setup --home "+dir)
	}
}
