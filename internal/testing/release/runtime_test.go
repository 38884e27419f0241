package release_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A release's wrapper takes minutes to build, so this stands in for it. In every release its table begins
// with the hash of its sources. Its functions are null, so a call to one would crash.
const oldWrapper = `const void* ndt_get_api(void) {
  static const char* const api[16] = {"0123456789abcdef"};
  return api;
}
`

// The names of files and variables are spelled out here, since they are the release's and not today's.
func (c command) testRuntime(t *testing.T) {
	runtime := t.TempDir()
	write(t, oldWrapper, runtime, "lib/wrapper.c")
	must(t, filepath.Join(runtime, "lib"), cmp.Or(os.Getenv("CC"), "cc"),
		"-shared", "-fPIC", "-o", "libndtorch.so", "wrapper.c")
	write(t, `{"source_hash": "0123456789abcdef", "torch_version": "2.14.1"}`, runtime, "runtime.json")

	for _, place := range []struct{ name, folder, cause string }{
		{"named", "named", "another version of ndtorch"},
		{"bundled", "ndtorch-runtime", "another version of ndtorch"},
		{"cached", "cache/ndtorch/runtime-0123456789abcdef", "no such file"},
	} {
		t.Run(place.name, func(t *testing.T) {
			dir := t.TempDir()
			program := filepath.Join(dir, "ndtorch")
			require.NoError(t, os.Link(string(c), program))
			require.NoError(t, os.CopyFS(filepath.Join(dir, place.folder), os.DirFS(runtime)))
			env := []string{"XDG_CACHE_HOME=" + filepath.Join(dir, "cache"), "NDTORCH_HOME="}
			if place.name == "named" {
				env[1] += filepath.Join(dir, place.folder)
			}
			out, err := run(t, dir, env, program, "run", testdata("models/double.pt2"),
				"--input", testdata("inputs/numbers.csv"), "--output", "out.npy")
			require.EqualError(t, err, "exit status 1", out)
			assert.Contains(t, out, place.cause)
			assert.Regexp(t, "ndtorch (setup|bundle)", out)

			out, err = run(t, dir, env, program, "doctor")
			require.EqualError(t, err, "exit status 1", out)
			assert.Regexp(t, "ndtorch (setup|bundle)", out)
		})
	}
}
