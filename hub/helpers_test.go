package hub

import (
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
)

const (
	repo         = "owner/model"
	weightsFile  = "model.safetensors"
	configFile   = "config.json"
	modulesFile  = "modules.json"
	exportedFile = "model.pt2"
)

var (
	weights = strings.Repeat("0123456789", 10_000)
	small   = fakehub.Files{configFile: `{"model_type": "bert"}`, "vocab.txt": "a\nb\n", weightsFile: weights}
)

// quick shortens the waits between attempts.
func quick(s *settings) { s.retry.firstWait = time.Millisecond }

// serve starts a hub that has the files as the main branch of repo.
func serve(t *testing.T, files fakehub.Files) (h *fakehub.Hub, store cache, commit string) {
	h = fakehub.Start(t)
	return h, newCache(h.Cache, repo), h.Publish(repo, "main", files)
}

func with(base, more fakehub.Files) fakehub.Files {
	files := maps.Clone(base)
	maps.Copy(files, more)
	return files
}

// requireFetch fetches a name, and requires its folder to hold exactly these files.
func requireFetch(t *testing.T, name string, want fakehub.Files, opts ...Option) string {
	t.Helper()
	dir, err := Fetch(t.Context(), name, append([]Option{quick}, opts...)...)
	require.NoError(t, err)
	require.Equal(t, want, readTree(t, dir))
	return dir
}

func fetchError(t *testing.T, name string, opts ...Option) error {
	t.Helper()
	dir, err := Fetch(t.Context(), name, append([]Option{quick}, opts...)...)
	require.Error(t, err)
	require.Empty(t, dir)
	t.Log(err)
	return err
}

func readTree(t *testing.T, dir string) fakehub.Files {
	t.Helper()
	files := fakehub.Files{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func write(t *testing.T, path, content string) {
	t.Helper()
	require.NoError(t, makeParent(path))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
}

func incomplete(store cache) string {
	return store.blob(fakehub.ETag(weightsFile, weights)) + ".incomplete"
}

// onDownload is a fault for the requests that the storage answers with content.
func onDownload(fault fakehub.Fault) fakehub.Fault {
	return func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
		if r.Storage && r.Method == http.MethodGet {
			fault(w, r, serve)
		} else {
			serve(w)
		}
	}
}

// answer is a fault that gives a status, with headers in pairs.
func answer(status int, headers ...string) fakehub.Fault {
	return func(w http.ResponseWriter, _ fakehub.Request, _ func(http.ResponseWriter)) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
	}
}

// cutAfter is a fault that drops the connection after some bytes of a download.
// With hang, it first waits for the client to leave.
func cutAfter(bytes int, hang bool) fakehub.Fault {
	return onDownload(func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
		serve(&cutter{w, bytes, func() {
			if hang {
				<-r.Context().Done()
			}
		}})
	})
}

type cutter struct {
	http.ResponseWriter
	left   int
	before func()
}

func (c *cutter) Write(p []byte) (int, error) {
	if len(p) <= c.left {
		c.left -= len(p)
		return c.ResponseWriter.Write(p)
	}
	_, _ = c.ResponseWriter.Write(p[:c.left])
	_ = http.NewResponseController(c.ResponseWriter).Flush()
	c.before()
	panic(http.ErrAbortHandler)
}

// ranges returns the Range header of each download from the storage since the last look at the requests.
func ranges(h *fakehub.Hub) (headers []string) {
	for _, r := range h.Requests() {
		if r.Storage && r.Method == http.MethodGet {
			headers = append(headers, r.Header.Get("Range"))
		}
	}
	return headers
}
