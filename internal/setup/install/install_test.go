package install

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

func TestLibtorchComesFromTheFirstSourceThereIs(t *testing.T) {
	m := newMachine(t)
	m.serveBytes(m.archive("2.10.0", nil))
	fresh := func(opts Options) string {
		opts.Home = t.TempDir()
		return m.mustSetup(opts).TorchVersion
	}
	assert.Equal(t, "2.10.0", fresh(Options{TorchVersion: "2.10"}))

	for _, client := range []string{"conda", "mamba", "micromamba"} {
		m.conda(client, m.libtorch("conda", PinnedVersion()))
		assert.Equal(t, PinnedVersion(), fresh(Options{}))
		assert.Equal(t, 1, m.fetches(client), client)
	}
	assert.Equal(t, 3, m.calls("--override-channels --channel conda-forge libtorch="+PinnedVersion()+"=cpu_"))

	t.Setenv(LibtorchEnv, m.libtorch("variable", "2.12.0"))
	assert.Equal(t, "2.12.0", fresh(Options{}))
	assert.Equal(t, "2.13.0", fresh(Options{Libtorch: m.libtorch("flag", "2.13.0")}))
}

func TestRebuildsOnlyWhenSomethingChanged(t *testing.T) {
	m := newMachine(t)
	mine := m.libtorch("mine", "2.13.0")
	first := m.mustSetup(Options{Libtorch: mine})
	assert.True(t, first.Built)
	assert.False(t, m.mustSetup(Options{Libtorch: mine}).Built)
	assert.False(t, m.mustSetup(Options{}).Built, "a plain setup keeps the chosen libtorch")

	for what, change := range map[string]func(){
		"upgraded in place": func() { m.libtorch("mine", "2.14.0") },
		"other flags":       func() { t.Setenv("CXXFLAGS", "-g") },
		"wrapper deleted":   func() { require.NoError(t, os.Remove(home.Library(first.Home))) },
		"manifest cut":      func() { require.NoError(t, os.Truncate(home.ManifestPath(first.Home), 9)) },
	} {
		change()
		assert.True(t, m.mustSetup(Options{Libtorch: mine}).Built, what)
	}

	require.NoError(t, home.Manifest{SourceHash: "older", Libtorch: mine}.Write(first.Home))
	again := m.mustSetup(Options{})
	assert.True(t, again.Built)
	assert.Equal(t, mine, again.Libtorch)
}

func TestLibtorchIsFetchedOnceForAllRuntimes(t *testing.T) {
	m := newMachine(t)
	m.conda("micromamba", m.libtorch("conda", PinnedVersion()))
	require.NoError(t, os.RemoveAll(m.mustSetup(Options{}).Home))
	assert.True(t, m.mustSetup(Options{}).Built)
	assert.Equal(t, 1, m.fetches("micromamba"))
}

func TestANamedHomeIsSelfContained(t *testing.T) {
	m := newMachine(t)
	m.conda("micromamba", m.libtorch("conda", PinnedVersion()))
	t.Chdir(m.dir)
	result := m.mustSetup(Options{Home: "opt"})
	assert.Equal(t, filepath.Join(m.dir, "opt"), result.Home)
	assert.Equal(t, result.Home, filepath.Dir(result.Libtorch))
	assert.NoDirExists(t, filepath.Join(m.dir, "cache"))
}

func TestUsersFilesInTheHomeAreNeverReplaced(t *testing.T) {
	m := newMachine(t)
	notes := m.write("opt/libtorch-"+PinnedVersion()+"/notes.txt", "mine")
	assert.ErrorContains(t, m.setupError(Options{Home: filepath.Join(m.dir, "opt")}), "in the way")
	assert.FileExists(t, notes)
}

func TestSetupsAtOnceBuildOnce(t *testing.T) {
	m := newMachine(t)
	m.conda("micromamba", m.libtorch("conda", PinnedVersion()))
	m.cmake("sleep 0.2")
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { assert.NoError(t, m.setupError(Options{})) })
	}
	group.Wait()
	assert.Equal(t, 1, m.calls("cmake --build"))
	assert.Equal(t, 1, m.fetches("micromamba"))
}

func TestAKilledSetupIsFinishedByTheNext(t *testing.T) {
	if os.Getenv("SETUP_TO_KILL") != "" {
		_, err := Setup(t.Context(), Options{})
		t.Fatal("not killed:", err)
	}
	m := newMachine(t)
	killed := func() {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), "SETUP_TO_KILL=1")
		require.ErrorContains(t, cmd.Run(), "signal: killed")
		_, err := home.Find("")
		require.Error(t, err, "a half-made runtime must not be found")
	}
	m.tool("micromamba", `mkdir -p "$4/lib"; kill -9 $PPID`)
	killed()
	m.conda("micromamba", m.libtorch("conda", PinnedVersion()))
	m.cmake(`kill -9 $PPID; exit`)
	killed()

	m.cmake("")
	entries, err := os.ReadDir(m.mustSetup(Options{}).Home)
	require.NoError(t, err)
	for _, entry := range entries {
		assert.NotContains(t, entry.Name(), workPrefix)
	}
	assert.Equal(t, 2, m.fetches("micromamba"))
}

func TestAFailedOrCancelledRebuildKeepsTheOldRuntime(t *testing.T) {
	m := newMachine(t)
	old := m.mustSetup(Options{Libtorch: m.libtorch("old", "2.13.0")})
	next := Options{Libtorch: m.libtorch("new", "2.14.0")}

	m.cmake(`echo "plan.cpp:3: error: no such thing"; exit 2`)
	assert.ErrorContains(t, m.setupError(next), "plan.cpp:3: error: no such thing")

	m.cmake("exec sleep 60")
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	_, err := Setup(ctx, next)
	assert.Error(t, err)

	m.cmake("")
	m.tool("ldd", `echo "libtorch_cpu.so: version GLIBCXX_3.4.31 not found"`)
	assert.ErrorContains(t, m.setupError(next), "GLIBCXX_3.4.31 not found")

	kept, err := Check(old.Home)
	require.NoError(t, err)
	assert.Equal(t, old.Manifest, kept)
}

func TestMissingToolsSayWhatToInstall(t *testing.T) {
	m := newMachine(t)
	m.tool("cmake", `echo "cmake version 3.10.2"`)
	assert.ErrorContains(t, m.setupError(Options{}), "apt install cmake")
	m.tool("c++", `echo "unrecognized option -std=c++20"; exit 1`)
	assert.ErrorContains(t, m.setupError(Options{}), "cannot compile C++20")
	m.remove("c++")
	assert.ErrorContains(t, m.setupError(Options{}), "apt install g++")
}

func TestClangIsRefusedBeforeAnythingIsFetchedOrBuilt(t *testing.T) {
	m := newMachine(t)
	m.tool("c++", `if grep -q __builtin_shuffle; then echo "use of undeclared identifier"; exit 1; fi`)
	options := Options{Libtorch: m.libtorch("mine", "2.14.0")}
	assert.Regexp(t, "clang .* apt install g\\+\\+", m.setupError(options))
	assert.Zero(t, m.calls("--build"))
	m.tool("g++", "")
	assert.True(t, m.mustSetup(options).Built)
}

func TestAddonsThatComeLaterAreTakenUp(t *testing.T) {
	for name, lack := range map[string]string{"images": "cannot read JPEG", "resample": "cannot read WAV"} {
		m := newMachine(t)
		require.NoError(t, os.Rename(filepath.Join(m.dir, name+".so"), filepath.Join(m.dir, "later.so")))
		var progress strings.Builder
		options := Options{Libtorch: m.libtorch("mine", "2.14.0"), Progress: &progress}
		dir := m.mustSetup(options).Home
		assert.Contains(t, progress.String(), lack)
		assert.False(t, m.mustSetup(options).Built)
		assert.NoFileExists(t, home.AddonLibrary(dir, name))
		assert.Len(t, home.MissingAddons(dir), 1)

		require.NoError(t, os.Rename(filepath.Join(m.dir, "later.so"), filepath.Join(m.dir, name+".so")))
		assert.False(t, m.mustSetup(options).Built, "the wrapper is left as it is")
		assert.Empty(t, home.MissingAddons(dir))
	}
}

func TestMissingCMakeIsFetched(t *testing.T) {
	m := newMachine(t)
	script, err := os.ReadFile(filepath.Join(m.bin, "cmake"))
	require.NoError(t, err)
	m.write("conda/bin/cmake", string(script))
	m.remove("cmake")
	m.conda("micromamba", filepath.Join(m.dir, "conda"))
	var progress strings.Builder
	m.mustSetup(Options{Libtorch: m.libtorch("mine", "2.14.0"), Progress: &progress})
	assert.Contains(t, progress.String(), "Fetching cmake")
	assert.Equal(t, 1, m.calls("-G Ninja"))
}

func TestLibtorchIsFoundFromTheFoldersAroundIt(t *testing.T) {
	m := newMachine(t)
	archive := m.libtorch("downloads/libtorch", "2.14.0")
	pip := m.libtorch("venv/lib/python3.13/site-packages/torch", "2.14.0")
	prefix := m.libtorch("conda", "2.14.0")
	linked := filepath.Join(prefix, "lib/python3.13/site-packages/torch")
	require.NoError(t, os.MkdirAll(filepath.Join(linked, "lib"), 0o755))
	require.NoError(t, os.Symlink("../../../../libtorch_cpu.so", torchLibrary(linked)))

	for named, want := range map[string]string{
		archive: archive, filepath.Dir(archive): archive, filepath.Join(archive, "lib"): archive,
		pip: pip, filepath.Dir(pip): pip, filepath.Join(m.dir, "venv"): pip,
		prefix: prefix, linked: prefix,
	} {
		torch, err := OpenLibtorch(named)
		require.NoError(t, err)
		assert.Equal(t, want, torch.Dir)
	}
}

func TestUnusableLibtorchIsRefusedBeforeBuilding(t *testing.T) {
	m := newMachine(t)
	oldABI := m.libtorch("old-abi", "2.14.0")
	m.write("old-abi/lib/libc10.so", string(sharedLibrary(t, "f")))
	for want, opts := range map[string]Options{
		"no libtorch there":                 {Libtorch: filepath.Join(m.dir, "absent")},
		"holds no libtorch":                 {Libtorch: m.bin},
		"unpack it":                         {Libtorch: m.write("libtorch.zip", "PK")},
		"old (pre-C++11) ABI":               {Libtorch: oldABI},
		"2.9.1 is not supported":            {Libtorch: m.libtorch("older", "2.9.1")},
		"needs 2.10 to 2.14":                {Libtorch: m.libtorch("newer", "2.15.0")},
		"holds libtorch 2.14.0, not 2.13.0": {Libtorch: m.libtorch("other", "2.14.0"), TorchVersion: "2.13"},
		"3.12.0 is not supported":           {TorchVersion: "3.12.0"},
		"is not a libtorch version":         {TorchVersion: "latest"},
	} {
		assert.ErrorContains(t, m.setupError(opts), want)
	}
	assert.Zero(t, m.calls("cmake"))
}
