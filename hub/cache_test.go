package hub

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
)

func TestTheCacheHasPythonsLayout(t *testing.T) {
	h, _, commit := serve(t, embedder)
	dir := requireFetch(t, repo, embedder)
	top, etag := filepath.Join(h.Cache, "models--owner--model"), fakehub.ETag(weightsFile, weights)
	assert.Equal(t, filepath.Join(top, "snapshots", commit), dir)
	assert.Equal(t, fakehub.Files{"main": commit}, readTree(t, filepath.Join(top, "refs")))
	assert.FileExists(t, filepath.Join(top, ".no_exist", commit, "added_tokens.json"))
	assert.FileExists(t, filepath.Join(h.Cache, ".locks", "models--owner--model", etag+".lock"))
	for name, want := range map[string]string{
		weightsFile:             "../../blobs/" + etag,
		"1_Pooling/config.json": "../../../blobs/" + fakehub.ETag(configFile, "{}"),
	} {
		target, err := os.Readlink(filepath.Join(dir, name))
		require.NoError(t, err)
		assert.Equal(t, want, target)
	}
}

func TestAMirrorsPlainNotFoundIsNotRemembered(t *testing.T) {
	h, store, _ := serve(t, small)
	h.Mirror = true
	requireFetch(t, repo, small)
	assert.NoDirExists(t, filepath.Join(store.dir, ".no_exist"))
}

func TestACachedModelCostsOneQuestionAndAPinnedOneNone(t *testing.T) {
	h, _, commit := serve(t, small)
	requireFetch(t, repo, small)
	h.Requests()
	requireFetch(t, repo+"@"+commit, small)
	assert.Empty(t, h.Requests())
	requireFetch(t, repo, small, WithProgress(func(_, _ int64) { t.Error("there is nothing to report") }))
	for _, r := range h.Requests() {
		assert.Equal(t, "HEAD main config.json", r.Method+" "+r.Revision+" "+r.File)
	}
}

func TestANewCommitReusesUnchangedFiles(t *testing.T) {
	h, _, old := serve(t, small)
	requireFetch(t, repo, small)
	newer := with(small, fakehub.Files{"vocab.txt": "c\n"})
	h.Publish(repo, "main", newer)
	requireFetch(t, repo, newer)
	requireFetch(t, repo+"@"+old, small)
	assert.Len(t, ranges(h), 1)
}

func TestAFailedUpdateLeavesTheOlderCommitInUse(t *testing.T) {
	h, _, _ := serve(t, small)
	requireFetch(t, repo, small)
	h.Publish(repo, "main", with(small, fakehub.Files{weightsFile: "newer"}))
	h.Inject(cutAfter(0, false))
	requireFetch(t, repo, small)
	t.Setenv("HF_HUB_OFFLINE", "1")
	requireFetch(t, repo, small)
}

func TestOfflineReadsOnlyTheCache(t *testing.T) {
	for _, variable := range []string{"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"} {
		t.Run(variable, func(t *testing.T) {
			h, store, commit := serve(t, small)
			t.Setenv(variable, "yes")
			err := fetchError(t, repo)
			assert.ErrorIs(t, err, fs.ErrNotExist)
			assert.Regexp(t, "is not in the cache .*"+variable, err)

			// Where Python cannot make links, its snapshots hold plain files.
			write(t, store.ref("main"), commit)
			for name, content := range classifier {
				write(t, store.file(commit, name), content)
			}
			requireFetch(t, repo, classifier)
			requireFetch(t, repo+"@"+commit, classifier)
			assert.Empty(t, h.Requests())
		})
	}
}

func TestTheCacheServesAtOnceWhenTheHubDoesNot(t *testing.T) {
	h, _, _ := serve(t, small)
	requireFetch(t, repo, small)
	for _, status := range []int{200, 401, 429, 503} {
		h.Requests()
		h.Inject(answer(status))
		requireFetch(t, repo, small)
		assert.Len(t, h.Requests(), 1, status)
	}
	h.Inject(answer(http.StatusNotFound, "X-Error-Code", codeNoRevision))
	assert.ErrorContains(t, fetchError(t, repo), "no such revision")
	h.Close()
	requireFetch(t, repo, small)
	assert.Regexp(t, "not in the cache .* check the network", fetchError(t, "owner/other"))
}

func TestAHalfDownloadedModelIsAnErrorWithNoNetwork(t *testing.T) {
	h, store, commit := serve(t, small)
	write(t, incomplete(store), weights[:500])
	h.Inject(cutAfter(0, false))
	assert.ErrorContains(t, fetchError(t, repo), "download model.safetensors")
	assert.NoDirExists(t, store.snapshot(commit))
	h.Close()
	assert.ErrorContains(t, fetchError(t, repo), "partly downloaded")
	t.Setenv("HF_HUB_OFFLINE", "1")
	assert.ErrorContains(t, fetchError(t, repo+"@"+commit), "partly downloaded")
}

func TestADeletedBlobIsNoticed(t *testing.T) {
	_, store, _ := serve(t, small)
	requireFetch(t, repo, small)
	require.NoError(t, os.Remove(store.blob(fakehub.ETag("vocab.txt", small["vocab.txt"]))))
	t.Setenv("HF_HUB_OFFLINE", "1")
	assert.ErrorContains(t, fetchError(t, repo), "lacks vocab.txt")
	t.Setenv("HF_HUB_OFFLINE", "")
	requireFetch(t, repo, small)
}

func TestARefCannotLeaveTheFolder(t *testing.T) {
	_, store, commit := serve(t, small)
	requireFetch(t, repo, small)
	write(t, store.ref("main"), "../snapshots/"+commit)
	t.Setenv("HF_HUB_OFFLINE", "1")
	assert.ErrorIs(t, fetchError(t, repo), fs.ErrNotExist)
}

func TestVariablesPlaceTheCache(t *testing.T) {
	serve(t, small)
	top := t.TempDir()
	t.Setenv("HF_HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	for _, step := range [][3]string{ // each overrides those before it
		{"HOME", top, ".cache/huggingface/hub"},
		{"XDG_CACHE_HOME", top + "/xdg", "xdg/huggingface/hub"},
		{"HF_HOME", "~/home", "home/hub"},
		{"HUGGINGFACE_HUB_CACHE", top + "/$old", "$old"},
		{"HF_HUB_CACHE", "$HOME/new", "new"},
	} {
		t.Setenv(step[0], step[1])
		assert.Contains(t, requireFetch(t, repo, small), filepath.Join(top, step[2], "models--"))
	}
	write(t, top+"/file", "")
	t.Setenv("HF_HUB_CACHE", top+"/file")
	assert.ErrorContains(t, fetchError(t, repo), "set HF_HUB_CACHE")
}
