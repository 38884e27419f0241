// Package fakehub serves models on loopback as the Hugging Face hub does.
package fakehub

import (
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Files maps a file's name to its content.
type Files map[string]string

// A Request is one that the hub or its storage received.
type Request struct {
	*http.Request
	Repo, Revision, File string
	Storage              bool
}

// A Fault may answer a request, or change the answer that serve gives.
type Fault func(w http.ResponseWriter, r Request, serve func(http.ResponseWriter))

// Hub redirects weights to a second server, its storage, and other files to a relative address.
type Hub struct {
	*httptest.Server
	Cache string // where a fetch will put files
	// Mirror makes it serve every file directly, and say nothing about what is missing. Set it before any request.
	Mirror bool

	storage  *httptest.Server
	mu       sync.Mutex
	commits  map[string]string // by REPO@REVISION
	files    map[string]Files  // by commit
	fault    Fault
	requests []Request
}

// Start starts a hub, and points the environment at it and at an empty cache.
func Start(t *testing.T) *Hub {
	home := t.TempDir()
	h := &Hub{Cache: filepath.Join(home, "hub"), commits: map[string]string{}, files: map[string]Files{}}
	h.Server, h.storage = httptest.NewServer(h.handler(false)), httptest.NewServer(h.handler(true))
	t.Cleanup(h.Close)
	t.Cleanup(h.storage.Close)
	for _, setting := range os.Environ() {
		name, _, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") || name == "TRANSFORMERS_OFFLINE" {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	t.Setenv("HF_HOME", home)
	t.Setenv("HF_ENDPOINT", h.URL)
	return h
}

// Publish makes a commit of the files, moves the revision to it, and returns it.
func (h *Hub) Publish(repo, revision string, files Files) (commit string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	commit = fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, repo, files)))
	h.commits[repo+"@"+revision], h.commits[repo+"@"+commit], h.files[commit] = commit, commit, files
	return commit
}

// Inject sends every later request through the fault, or with nil through none.
func (h *Hub) Inject(fault Fault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = fault
}

// Requests returns those that have come since the last call.
func (h *Hub) Requests() (requests []Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests, h.requests = h.requests, nil
	return requests
}

// ETag returns the name that a file has in the cache.
func ETag(name, content string) string {
	if isLarge(name) {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	}
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

func isLarge(name string) bool {
	return slices.Contains([]string{".safetensors", ".bin", ".pt2"}, path.Ext(name))
}

const (
	resolved = "/api/resolve-cache"
	listings = "/api/models/"
)

func (h *Hub) handler(storage bool) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		repo, rest, _ := strings.Cut(strings.TrimPrefix(request.URL.EscapedPath(), resolved)[1:], "/resolve/")
		if model, lists := strings.CutPrefix(request.URL.EscapedPath(), listings); lists {
			repo, rest, _ = strings.Cut(model, "/revision/")
		}
		revision, file, _ := strings.Cut(rest, "/")
		r := Request{Request: request, Repo: repo, Storage: storage}
		r.Revision, _ = url.PathUnescape(revision)
		r.File, _ = url.PathUnescape(file)
		h.mu.Lock()
		h.requests = append(h.requests, r)
		fault := h.fault
		h.mu.Unlock()
		if fault == nil {
			h.serve(w, r)
			return
		}
		fault(w, r, func(w http.ResponseWriter) { h.serve(w, r) })
	}
}

func (h *Hub) serve(w http.ResponseWriter, r Request) {
	h.mu.Lock()
	commit, repoExists := h.commits[r.Repo+"@"+r.Revision], h.commits[r.Repo+"@main"] != ""
	content, found := h.files[commit][r.File]
	h.mu.Unlock()
	header, etag := w.Header(), strconv.Quote(ETag(r.File, content))
	send := func(etag string) {
		header.Set("ETag", etag)
		http.ServeContent(w, r.Request, "", time.Time{}, strings.NewReader(content))
	}
	refuse := func(status int, code string) {
		header.Set("X-Error-Code", code)
		w.WriteHeader(status)
	}
	switch {
	case h.Mirror && !found:
		w.WriteHeader(http.StatusNotFound)
	case h.Mirror:
		header.Set("X-Repo-Commit", commit)
		send(etag)
	case !repoExists:
		refuse(http.StatusUnauthorized, "RepoNotFound")
	case commit == "":
		refuse(http.StatusNotFound, "RevisionNotFound")
	case strings.HasPrefix(r.URL.Path, listings):
		h.list(w, commit)
	case !found:
		header.Set("X-Repo-Commit", commit)
		refuse(http.StatusNotFound, "EntryNotFound")
	case r.Storage: // Its ETag looks like the file's checksum, but is not.
		send(strconv.Quote(strings.Repeat("5", 64)))
	case strings.HasPrefix(r.URL.Path, resolved):
		header.Set("X-Repo-Commit", commit)
		send(etag)
	default:
		header.Set("X-Repo-Commit", commit)
		header.Set("X-Linked-Etag", etag)
		if !isLarge(r.File) {
			http.Redirect(w, r.Request, resolved+r.URL.EscapedPath(), http.StatusTemporaryRedirect)
			return
		}
		header.Set("X-Linked-Size", strconv.Itoa(len(content)))
		http.Redirect(w, r.Request, h.storage.URL+r.URL.EscapedPath()+"?signature=private", http.StatusFound)
	}
}

func (h *Hub) list(w http.ResponseWriter, commit string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var siblings []map[string]string
	for name := range h.files[commit] {
		siblings = append(siblings, map[string]string{"rfilename": name})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": commit, "siblings": siblings})
}
