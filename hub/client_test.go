package hub

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
)

func TestTheTokenFollowsRelativeRedirectsButNotThoseToAnotherServer(t *testing.T) {
	h, _, _ := serve(t, small)
	t.Setenv("HF_TOKEN", "secret")
	requireFetch(t, repo, small)
	seen := map[bool]bool{}
	for _, r := range h.Requests() {
		seen[r.Storage] = true
		assert.Equal(t, map[bool]string{false: "Bearer secret"}[r.Storage], r.Header.Get("Authorization"), r.URL)
	}
	assert.Len(t, seen, 2)
}

func TestAnEndpointThatOnlyRedirectsKeepsItsToken(t *testing.T) {
	h, _, _ := serve(t, small)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, h.URL+strings.TrimPrefix(r.URL.Path, "/prefix"), http.StatusPermanentRedirect)
	}))
	defer front.Close()
	t.Setenv("HF_ENDPOINT", front.URL+"/prefix/")
	t.Setenv("HF_TOKEN", "secret")
	requireFetch(t, repo, small)
	for _, r := range h.Requests() {
		assert.Empty(t, r.Header.Get("Authorization"), r.URL)
	}
}

func TestTheTokenComesFromTheVariableOrElseTheSavedFile(t *testing.T) {
	h, _, _ := serve(t, small)
	sent := func() string {
		requireFetch(t, repo, small)
		return h.Requests()[0].Header.Get("Authorization")
	}
	assert.Empty(t, sent())
	write(t, filepath.Join(os.Getenv("HF_HOME"), "token"), "saved\r\n")
	assert.Equal(t, "Bearer saved", sent())
	t.Setenv("HF_TOKEN", " given\n")
	assert.Equal(t, "Bearer given", sent())
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	assert.Empty(t, sent())
}

func TestANameWithNoOwnerIsCachedUnderThatName(t *testing.T) {
	h, _, commit := serve(t, small)
	h.Inject(func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
		if r.Repo == "model" {
			http.Redirect(w, r.Request, "/owner"+r.URL.Path, http.StatusTemporaryRedirect)
		} else {
			serve(w)
		}
	})
	assert.Equal(t, filepath.Join(h.Cache, "models--model", "snapshots", commit), requireFetch(t, "model", small))
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	for name, c := range map[string]struct {
		name, token string
		fault       fakehub.Fault
		want        string
		class       error
	}{
		"misspelt":            {"owner/wrong", "", nil, "check the spelling .* set HF_TOKEN", fs.ErrNotExist},
		"misspelt with token": {"owner/wrong", "secret", answer(404, "X-Error-Code", codeNoRepo), "check the spelling .* your token", fs.ErrNotExist},
		"no revision":         {repo + "@v9", "", nil, "no such revision", fs.ErrNotExist},
		"plain 404":           {repo, "", answer(404), "check the spelling", fs.ErrNotExist},
		"plain 403":           {repo, "", answer(403), "check the spelling .* gated", fs.ErrPermission},
		"gated":               {repo, "", answer(401, "X-Error-Code", codeGated), "accept its terms at http.*/owner/model, and set HF_TOKEN", fs.ErrPermission},
		"gated with token":    {repo, "secret", answer(403, "X-Error-Code", codeGated), "accept its terms .* your token", fs.ErrPermission},
		"bad token":           {repo, "secret", answer(401, "X-Error-Message", "Invalid credentials"), "renew HF_TOKEN.*Invalid credentials", fs.ErrPermission},
	} {
		t.Run(name, func(t *testing.T) {
			h, _, _ := serve(t, small)
			h.Inject(c.fault)
			t.Setenv("HF_TOKEN", c.token)
			err := fetchError(t, c.name)
			assert.Regexp(t, `^hub: fetch "`+c.name+`": .*`+c.want, err)
			assert.ErrorIs(t, err, c.class)
			assert.NotContains(t, err.Error(), "secret")
			assert.NoDirExists(t, h.Cache)
		})
	}
}

func TestAnAddressThatIsNoHubIsNamed(t *testing.T) {
	h, _, _ := serve(t, small)
	h.Inject(answer(http.StatusFound, "Location", "/again"))
	assert.ErrorContains(t, fetchError(t, repo), "too many redirects")
	h.Inject(answer(http.StatusOK))
	t.Setenv("HF_ENDPOINT", strings.Replace(h.URL, "//", "//user:secret@", 1))
	err := fetchError(t, repo)
	assert.ErrorContains(t, err, "check your proxy and HF_ENDPOINT")
	assert.NotContains(t, err.Error(), "secret")
	t.Setenv("HF_ENDPOINT", "no-scheme")
	assert.ErrorContains(t, fetchError(t, repo), "HF_ENDPOINT is not a web address")
}

func TestETagsAndCommitsCannotLeaveTheFolder(t *testing.T) {
	h, _, commit := serve(t, small)
	for _, bad := range []string{"../../x", "..", "/x", "a/b", ""} {
		h.Inject(answer(http.StatusOK, commitHeader, bad, "ETag", `"good"`))
		assert.ErrorContains(t, fetchError(t, repo), commitHeader, bad)
		h.Inject(answer(http.StatusNotFound, commitHeader, bad+"/", "X-Error-Code", codeNoFile))
		assert.ErrorContains(t, fetchError(t, repo), commitHeader, bad)
		h.Inject(answer(http.StatusOK, commitHeader, commit, "ETag", `"`+bad+`"`))
		assert.ErrorContains(t, fetchError(t, repo), "ETag", bad)
	}
	assert.Empty(t, readTree(t, filepath.Dir(h.Cache)))
}

// firstTimes is a fault that ends after n requests.
func firstTimes(n int32, fault fakehub.Fault) fakehub.Fault {
	var count atomic.Int32
	return func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
		if count.Add(1) <= n {
			fault(w, r, serve)
		} else {
			serve(w)
		}
	}
}

func TestPassingFailuresAreRetried(t *testing.T) {
	for _, status := range []int{408, 429, 500, 502, 503} {
		h, _, _ := serve(t, small)
		h.Inject(firstTimes(4, answer(status)))
		requireFetch(t, repo, small)

		h, _, _ = serve(t, small)
		h.Inject(onDownload(firstTimes(4, answer(status))))
		requireFetch(t, repo, small)

		h, _, _ = serve(t, small)
		h.Inject(answer(status))
		assert.ErrorContains(t, fetchError(t, repo), "try again later")
		assert.Len(t, h.Requests(), 5)
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	h, _, _ := serve(t, small)
	h.Inject(answer(http.StatusTooManyRequests, "Retry-After", "86400"))
	assert.ErrorContains(t, fetchError(t, repo), "a wait of 24h")
	require.Len(t, h.Requests(), 1)

	h.Inject(firstTimes(1, answer(http.StatusTooManyRequests, "Retry-After", "1")))
	start := time.Now()
	requireFetch(t, repo, small)
	assert.GreaterOrEqual(t, time.Since(start), time.Second)

	date := time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)
	assert.InDelta(t, 60, askedWait(http.Header{"Retry-After": {date}}).Seconds(), 10)
	assert.Equal(t, 55*time.Second, askedWait(http.Header{"Ratelimit": {`"api";r=0;t=55`}}))
	assert.Zero(t, askedWait(http.Header{"Ratelimit": {`"api";r=10;t=55`}}))
}
