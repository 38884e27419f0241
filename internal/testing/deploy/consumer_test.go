// Package deploy takes a user's module from `go get` to a deployed bundle.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/setup/home"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

const module = "github.com/ndtorch/ndtorch"

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAConsumerModuleFromGetToBundle(t *testing.T) {
	c := newConsumer(t)
	c.must(t, "go", "mod", "init", "example.com/app")
	c.must(t, "go", "get", "-tool", module+"/cmd/ndtorch@main")
	app := filepath.Join(c.dir, "dist", "app")

	t.Run("builds from the read-only module cache and needs no variables", func(t *testing.T) {
		c.must(t, "go", "build", "-o", app)
		assertPredicts(t, app, only("HOME", "XDG_CACHE_HOME", home.Env))
	})
	t.Run("without a runtime it names the fix", func(t *testing.T) {
		out, _, err := predict(t, app, []string{"HOME=" + t.TempDir()})
		require.Error(t, err)
		assert.Contains(t, out, "ndtorch setup")
	})
	t.Run("without cgo it compiles and says so", func(t *testing.T) {
		pure := filepath.Join(t.TempDir(), "app")
		c.must(t, "env", "CGO_ENABLED=0", "go", "build", "-o", pure)
		out, _, err := predict(t, pure, os.Environ())
		require.Error(t, err)
		assert.Contains(t, out, "cgo")
	})
	t.Run("vendored", func(t *testing.T) {
		c.must(t, "go", "mod", "vendor")
		c.must(t, "go", "clean", "-modcache")
		// The runtime is named for a hash of the native sources, so this shows that all were vendored.
		assert.Contains(t, c.must(t, "go", "tool", "ndtorch", "setup"), "Up to date")
		c.must(t, "go", "build", "-o", app)
		assertPredicts(t, app, os.Environ())
	})
	t.Run("a moved bundle runs with an empty environment", func(t *testing.T) {
		c.must(t, "go", "tool", "ndtorch", "bundle", "dist")
		moved := filepath.Join(t.TempDir(), "moved here")
		require.NoError(t, os.Rename(filepath.Dir(app), moved))
		maps := assertPredicts(t, filepath.Join(moved, "app"), []string{})

		require.Contains(t, maps, filepath.Join(moved, home.BundleDir, "lib", "libtorch_cpu.so"))
		for _, library := range regexp.MustCompile(`(?m)/.*\.so[.\d]*$`).FindAllString(maps, -1) {
			if !strings.HasPrefix(library, moved) {
				assert.Regexp(t, `/(ld-linux[^/]*|lib(c|m|dl|rt|pthread|resolv|util))\.so`, library, "only glibc may come from the system")
			}
		}
		assert.FileExists(t, filepath.Join(moved, home.BundleDir, "licenses", "ndtorch", "LICENSE"))
	})
}

func TestTheDocumentedStepsFindACloneWithoutAProxy(t *testing.T) {
	consumer{dir: testenv.Root(), env: os.Environ()}.must(t, "go", "mod", "download")
	c := consumer{dir: filepath.Join(t.TempDir(), "app"), env: append(os.Environ(), "GOPROXY=off", "GOSUMDB=off", "GOWORK=off")}
	require.NoError(t, os.CopyFS(c.dir, os.DirFS("testdata")))
	require.NoError(t, os.Symlink(testenv.Root(), filepath.Join(c.dir, "..", "ndtorch")))
	for _, page := range []string{"README.md", "docs/install.md"} {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), page))
		require.NoError(t, err)
		require.NoError(t, os.RemoveAll(filepath.Join(c.dir, "go.mod")))
		c.must(t, "go", "mod", "init", "example.com/app")
		for _, step := range regexp.MustCompile(`(?m)^go mod edit .*`).FindAllString(string(text), -1) {
			c.must(t, "sh", "-c", step)
		}
		c.must(t, "go", "mod", "tidy", "-e") // what only dependencies' tests import may not be in the cache
		assert.Contains(t, c.must(t, "go", "list", "-deps", "tool", "."), module+"/cmd/ndtorch\n", page)
	}
}

// consumer is a module outside the checkout, with an empty module cache.
type consumer struct {
	dir string
	env []string
}

func newConsumer(t *testing.T) consumer {
	testenv.DependOnSources()
	// A repository of the working tree stands in for the one that users clone.
	repo, checkout := t.TempDir(), consumer{dir: testenv.Root(), env: os.Environ()}
	git := consumer{dir: testenv.Root(), env: append(only("PATH"), "GIT_DIR="+repo, "GIT_WORK_TREE="+testenv.Root())}
	git.must(t, "git", "init", "--initial-branch=main")
	git.must(t, "git", "add", "--all")
	git.must(t, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Snapshot")

	// Dependencies come from this machine's module cache, so the consumer needs no network.
	checkout.must(t, "go", "mod", "download")
	downloads := filepath.Join(strings.TrimSpace(checkout.must(t, "go", "env", "GOMODCACHE")), "cache", "download")
	c := consumer{dir: t.TempDir(), env: append(os.Environ(),
		"GOMODCACHE="+t.TempDir(), "GOPROXY=file://"+downloads, "GOSUMDB=off", "GOWORK=off", "GOTOOLCHAIN=local",
		"GOPRIVATE="+module, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+repo+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)}
	t.Cleanup(func() { c.must(t, "go", "clean", "-modcache") }) // read-only, so the test could not remove it
	require.NoError(t, os.CopyFS(c.dir, os.DirFS("testdata")))
	return c
}

func (c consumer) must(t *testing.T, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s:\n%s", cmd, out)
	return string(out)
}

// only returns an environment that has just the named variables of ours.
func only(names ...string) (env []string) {
	for _, name := range names {
		env = append(env, name+"="+os.Getenv(name))
	}
	return env
}

// predict runs the program on the demo's first held-out digit, and returns that digit's label.
func predict(t *testing.T, app string, env []string) (out, label string, err error) {
	digits := filepath.Join(testenv.Root(), "examples", "digits")
	table, err := os.ReadFile(filepath.Join(digits, "heldout.csv"))
	require.NoError(t, err)
	row := strings.Split(strings.Split(string(table), "\n")[1], ",")
	cmd := exec.Command(app, append([]string{filepath.Join(digits, "digits.pt")}, row[1:]...)...)
	cmd.Dir, cmd.Env = t.TempDir(), env
	output, err := cmd.CombinedOutput()
	return string(output), row[0], err
}

func assertPredicts(t *testing.T, app string, env []string) string {
	t.Helper()
	out, label, err := predict(t, app, env)
	require.NoError(t, err, out)
	assert.Contains(t, out, "digit "+label+"\n")
	return out
}
