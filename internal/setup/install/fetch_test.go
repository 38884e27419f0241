package install

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The forms in which the clients print what a search found.
var searchForms = map[string]string{
	"micromamba": `{"query": {"type": "search"}, "result": {"msg": "", "pkgs": [%s]}}`,
	"conda":      `{"libtorch": [%s]}`,
}

// channel installs a client whose conda-forge has CPU builds of the given versions, and a CUDA build of 2.11.0.
func (m *machine) channel(client string, versions ...string) {
	found := []string{`{"version": "2.11.0", "build": "cuda129_mkl_h1_300"}`}
	for _, version := range versions {
		m.libtorch("channel/"+version, version)
		for _, build := range []string{"cpu_mkl_h1_100", "cpu_mkl_h2_101", "cpu_generic_h1_0"} {
			found = append(found, fmt.Sprintf(`{"version": %q, "build": %q}`, version, build))
		}
	}
	m.write("search.json", fmt.Sprintf(searchForms[client], strings.Join(found, ",")))
	m.tool(client, `case $1 in
search) echo "a warning" >&2; cat "$MACHINE/search.json";;
create) cp -r "$MACHINE/channel/$(echo "$8" | cut -d= -f2)" "$4" || { echo "nothing provides $8"; exit 1; };;
esac`)
}

func TestAMinorVersionTakesTheNearestPatchRelease(t *testing.T) {
	for client := range searchForms {
		t.Run(client, func(t *testing.T) {
			m := newMachine(t)
			m.channel(client, "2.12.10", "2.12.2", "2.13.0", "2.13.1")
			var progress strings.Builder
			first := m.mustSetup(Options{TorchVersion: "2.12", Progress: &progress})
			assert.Equal(t, "2.12.2", first.TorchVersion)
			assert.Contains(t, progress.String(), "the nearest release is 2.12.2")

			calls := m.fetches(client)
			assert.False(t, m.mustSetup(Options{TorchVersion: "2.12"}).Built)
			require.NoError(t, os.RemoveAll(first.Home))
			assert.Equal(t, first.Libtorch, m.mustSetup(Options{TorchVersion: "2.12"}).Libtorch)
			assert.Equal(t, calls, m.fetches(client), "what was fetched serves again, without the network")

			assert.Equal(t, "2.13.0", m.mustSetup(Options{TorchVersion: "2.13"}).TorchVersion)
		})
	}
}

func TestAVersionThatCondaLacksComesFromTheArchive(t *testing.T) {
	m := newMachine(t)
	m.channel("micromamba", "2.12.1")
	for asked, want := range map[string]string{"2.11": "2.11.0", "2.12.0": "2.12.0"} {
		m.serveBytes(m.archive(want, nil))
		assert.Equal(t, want, m.mustSetup(Options{TorchVersion: asked}).TorchVersion)
	}
}

func TestAVersionThatNobodyHasListsThoseThereAre(t *testing.T) {
	m := newMachine(t)
	m.channel("micromamba", "2.13.0", "2.9.1", "2.12.1", "2.10.0", "2.15.0")
	for _, asked := range []string{"2.11", "2.12.0"} {
		err := m.setupError(Options{TorchVersion: asked})
		assert.ErrorContains(t, err, "get libtorch "+asked+" ")
		assert.ErrorContains(t, err, "conda-forge has only 2.10.0, 2.12.1, 2.13.0, which")
		assert.ErrorContains(t, err, "404 Not Found")
	}
}

func TestAnotherFailureOfCondaIsReportedAsItIs(t *testing.T) {
	m := newMachine(t)
	m.serve = func(http.ResponseWriter, *http.Request) { t.Error("the archive was asked for") }
	m.channel("micromamba", "2.12.0", "2.12.1")
	for _, search := range []string{`cat "$MACHINE/search.json"`, "exit 1", "echo not JSON"} {
		m.tool("micromamba", `if [ $1 = search ]; then `+search+`; else echo "no space left"; exit 1; fi`)
		assert.ErrorContains(t, m.setupError(Options{TorchVersion: "2.12"}), "no space left")
	}
	assert.Zero(t, m.calls("libtorch=2.12.1"))
}

func TestAMinorVersionAgreesWithANamedLibtorchOfAnyPatch(t *testing.T) {
	m := newMachine(t)
	mine := m.libtorch("mine", "2.12.1")
	assert.Equal(t, mine, m.mustSetup(Options{Libtorch: mine, TorchVersion: "2.12"}).Libtorch)
	assert.ErrorContains(t, m.setupError(Options{Libtorch: mine, TorchVersion: "2.12.0"}), "not 2.12.0")
}
