package hub

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
)

func TestRevisionsAreBranchesTagsOrCommits(t *testing.T) {
	h, store, main := serve(t, small)
	proposed := with(small, fakehub.Files{"vocab.txt": "proposed"})
	commit := h.Publish(repo, "refs/pr/1", proposed)
	requireFetch(t, repo+"@refs/pr/1", proposed)
	requireFetch(t, repo+"@"+main, small)
	assert.Equal(t, fakehub.Files{"refs/pr/1": commit}, readTree(t, filepath.Join(store.dir, "refs")))
}

func TestBadNamesAreRefusedBeforeAnyRequest(t *testing.T) {
	h, _, _ := serve(t, small)
	for _, name := range []string{
		"", "/", "a/", "/a", "a/b/c", "../a", "a/..", "a/b..c", "a--b", "a/b.git", "a b", "a/b?c", "é/b", "a/b\n", "hf://a/b", "@main",
		"a/" + strings.Repeat("b", 97),
	} {
		assert.ErrorContains(t, fetchError(t, name), "write OWNER/NAME", name)
	}
	for _, revision := range []string{"", ".", "..", "../../x", "a/../../x", "/x", "a//b", `a\b`, "a\x00"} {
		assert.ErrorContains(t, fetchError(t, repo+"@"+revision), "is not a revision", revision)
	}
	assert.Empty(t, h.Requests())
	assert.NoDirExists(t, h.Cache)
}
