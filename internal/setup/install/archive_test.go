package install

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArchiveIsDownloadedAndUnpacked(t *testing.T) {
	m := newMachine(t)
	data := m.archive("2.13.0", func(w *zip.Writer) {
		m.addEntry(w, "libtorch/lib/libc10.so.1", "libc10.so", fs.ModeSymlink)
	})
	m.serve = func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/libtorch-shared-with-deps-2.13.0%2Bcpu.zip", r.URL.EscapedPath())
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
	var progress strings.Builder
	result := m.mustSetup(Options{TorchVersion: "2.13.0", Progress: &progress})
	assert.Contains(t, progress.String(), "100%")
	target, err := os.Readlink(filepath.Join(result.Libtorch, "lib", "libc10.so.1"))
	require.NoError(t, err)
	assert.Equal(t, "libc10.so", target)
}

func TestBadDownloadsLeaveNothingBehind(t *testing.T) {
	m := newMachine(t)
	good := m.archive(PinnedVersion(), nil)
	with := func(name, content string, mode fs.FileMode) []byte {
		return m.archive(PinnedVersion(), func(w *zip.Writer) { m.addEntry(w, name, content, mode) })
	}
	fails := func(want string) {
		t.Helper()
		assert.ErrorContains(t, m.setupError(Options{}), want)
		assert.NoDirExists(t, filepath.Join(m.dir, "cache", "ndtorch", "libtorch-"+PinnedVersion()))
	}

	fails("404 Not Found")
	for want, data := range map[string][]byte{
		"not a valid zip":    []byte("<html>Sign in to this network</html>"),
		"checksum error":     bytes.Replace(with("libtorch/a", "these bytes", 0o644), []byte("these bytes"), []byte("other bytes"), 1),
		"lies outside":       with("../escaped", "", 0o644),
		"outside its folder": with("libtorch/link", "../../..", fs.ModeSymlink),
		"expands to over": m.archive(PinnedVersion(), func(w *zip.Writer) {
			_, err := w.CreateRaw(&zip.FileHeader{Name: "huge", UncompressedSize64: 1 << 40})
			require.NoError(t, err)
		}),
	} {
		m.serveBytes(data)
		fails(want)
	}
	assert.NoFileExists(t, filepath.Join(m.dir, "cache", "ndtorch", "escaped"))

	m.serve = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(good)))
		_, _ = w.Write(good[:len(good)/2])
	}
	fails("unexpected EOF")

	m.serveBytes(good)
	m.mustSetup(Options{})
}

func TestAStalledDownloadEnds(t *testing.T) {
	m := newMachine(t)
	defer func(old time.Duration) { stallTimeout = old }(stallTimeout)
	stallTimeout = 100 * time.Millisecond
	m.serve = func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	assert.ErrorContains(t, m.setupError(Options{}), "no data for 100ms")
}
