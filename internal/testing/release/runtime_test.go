package release_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A release's wrapper takes minutes to build, so this stands in for it. It has the release's own header and
// another hash of the sources. Its functions are null, so a call to one would crash.
const oldWrapper = `#include "libtorch_wrapper.h"
const ndt_api* ndt_get_api(void) {
  static const ndt_api api = {.source_hash = "0123456789abcdef"};
  return &api;
}
`

// The names of files and variables are spelled out here, since they are the release's and not today's.
func (r release) testRuntime(t *testing.T) {
	runtime := t.TempDir()
	write(t, oldWrapper, runtime, "lib/wrapper.c")
	must(t, filepath.Join(runtime, "lib"), cmp.Or(os.Getenv("CC"), "cc"),
		"-shared", "-fPIC", "-I", filepath.Join(r.tree, "cgo"), "-o", "libndtorch.so", "wrapper.c")
	write(t, `{"source_hash": "0123456789abcdef", "torch_version": "2.14.1"}`, runtime, "runtime.json")

	for _, c := range []struct{ name, folder, cause string }{
		{"named", "named", "another version of ndtorch"},
		{"bundled", "ndtorch-runtime", "another version of ndtorch"},
		{"cached", "cache/ndtorch/runtime-0123456789abcdef", "no such file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			program := filepath.Join(dir, "ndtorch")
			require.NoError(t, os.Link(r.ndtorch, program))
			require.NoError(t, os.CopyFS(filepath.Join(dir, c.folder), os.DirFS(runtime)))
			env := []string{"XDG_CACHE_HOME=" + filepath.Join(dir, "cache"), "NDTORCH_HOME="}
			if c.name == "named" {
				env[1] += filepath.Join(dir, c.folder)
			}
			out, err := run(t, dir, env, program, "run", filepath.Join(r.tree, "cmd/ndtorch/testdata/run/double.pt2"),
				"--input", filepath.Join(r.record, "files/pairs.npy"), "--output", "out.npy")
			require.EqualError(t, err, "exit status 1", out)
			assert.Contains(t, out, c.cause)
			assert.Regexp(t, "ndtorch (setup|bundle)", out)

			out, err = run(t, dir, env, program, "doctor")
			require.EqualError(t, err, "exit status 1", out)
			assert.Regexp(t, "ndtorch (setup|bundle)", out)
		})
	}
}
