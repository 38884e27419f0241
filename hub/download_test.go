package hub

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/internal/testing/fakehub"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestACutConnectionResumesForAsLongAsItAdvances(t *testing.T) {
	h, store, _ := serve(t, small)
	h.Inject(cutAfter(10_000, false))
	var last int64
	size := int64(len(weights) + len(small["vocab.txt"])) // The config comes first, to say which files there are.
	requireFetch(t, repo, small, WithProgress(func(done, total int64) {
		assert.GreaterOrEqual(t, done, last)
		assert.Equal(t, size, total)
		last = done
	}))
	assert.Equal(t, size, last)
	want := []string{""}
	for at := 10_000; at < len(weights); at += 10_000 {
		want = append(want, fmt.Sprintf("bytes=%d-", at))
	}
	assert.Equal(t, want, ranges(h))
	assert.NoFileExists(t, incomplete(store))
}

func TestASilentServerIsLeftAndAskedAgain(t *testing.T) {
	h, _, _ := serve(t, small)
	h.Inject(cutAfter(60_000, true))
	requireFetch(t, repo, small, func(s *settings) { s.stallTimeout = 300 * time.Millisecond })
	assert.Contains(t, ranges(h), "bytes=60000-")

	h.Inject(func(_ http.ResponseWriter, r fakehub.Request, _ func(http.ResponseWriter)) { <-r.Context().Done() })
	impatient := func(s *settings) { s.headTimeout = 20 * time.Millisecond }
	requireFetch(t, repo, small, impatient)
	assert.ErrorContains(t, fetchError(t, "owner/other", impatient), "no data for 20ms")
}

func TestWhatAnEarlierRunLeftIsUsedIfItIsRight(t *testing.T) {
	for name, c := range map[string]struct {
		left string
		want []string
	}{
		"a start":       {weights[:500], []string{"bytes=500-"}},
		"all":           {weights, nil},
		"a wrong start": {"wrong", []string{"bytes=5-", ""}},
		"too much":      {weights + "more", []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			h, store, _ := serve(t, small)
			write(t, incomplete(store), c.left)
			requireFetch(t, repo, small)
			assert.Equal(t, c.want, ranges(h))
		})
	}
}

func TestAServerThatCannotResumeSendsTheWholeFile(t *testing.T) {
	for _, instead := range []string{"", "bytes=7-", "bytes=999999-"} {
		h, store, _ := serve(t, small)
		write(t, incomplete(store), weights[:500])
		h.Inject(onDownload(func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
			if r.Header.Get("Range") != "" {
				r.Header.Set("Range", instead)
			}
			serve(w)
		}))
		requireFetch(t, repo, small)
	}
}

func TestAServerThatCannotResumeAndAlwaysCutsIsGivenUp(t *testing.T) {
	h, _, _ := serve(t, small)
	h.Inject(func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
		r.Header.Del("Range")
		cutAfter(500, false)(w, r, serve)
	})
	err := fetchError(t, repo)
	assert.ErrorContains(t, err, "check the network")
	assert.NotContains(t, err.Error(), "signature")
}

func TestAMirrorNeedGiveNeitherChecksumsNorSizes(t *testing.T) {
	h, _, commit := serve(t, small)
	h.Inject(func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
		content, ok := small[r.File]
		if !ok {
			serve(w)
			return
		}
		w.Header().Set(commitHeader, commit)
		w.Header().Set("ETag", `W/"v1-`+r.File+`"`)
		_ = http.NewResponseController(w).Flush()
		fmt.Fprint(w, content)
	})
	requireFetch(t, repo, small, WithProgress(func(done, total int64) { assert.LessOrEqual(t, done, total) }))
}

func TestWrongContentIsDiscarded(t *testing.T) {
	for _, file := range []string{weightsFile, "vocab.txt"} {
		for _, wrong := range []string{strings.Repeat("x", len(small[file])), small[file] + "more"} {
			h, store, commit := serve(t, small)
			h.Inject(func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
				if r.Method == http.MethodGet && r.File == file {
					fmt.Fprint(w, wrong)
				} else {
					serve(w)
				}
			})
			assert.Regexp(t, "download "+file+": .*checksum", fetchError(t, repo))
			blob := store.blob(fakehub.ETag(file, small[file]))
			assert.NoFileExists(t, blob)
			assert.NoFileExists(t, blob+".incomplete")
			assert.NoDirExists(t, store.snapshot(commit))
			h.Inject(nil)
			requireFetch(t, repo, small)
		}
	}
}

func TestAFullDiskIsNamedAndNotRetried(t *testing.T) {
	h, store, commit := serve(t, small)
	require.NoError(t, makeParent(incomplete(store)))
	require.NoError(t, os.Symlink("/dev/full", incomplete(store)))
	err := fetchError(t, repo)
	assert.ErrorIs(t, err, syscall.ENOSPC)
	assert.ErrorContains(t, err, "free some space in "+h.Cache)
	assert.Len(t, ranges(h), 1)
	assert.NoDirExists(t, store.snapshot(commit))
	require.NoError(t, os.Remove(incomplete(store)))
	requireFetch(t, repo, small)
}

func TestProcessesAndGoroutinesShareOneDownload(t *testing.T) {
	if testenv.InChild(t) {
		requireFetch(t, repo, small)
		return
	}
	h, _, _ := serve(t, small)
	// The download is held until every caller has learnt that it needs the weights.
	const processes, goroutines = 2, 2
	asked := make(chan struct{}, processes+goroutines)
	wait := firstTimes(1, func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
		for range processes + goroutines {
			select {
			case <-asked:
			case <-r.Context().Done():
			}
		}
		time.Sleep(2 * lockPoll)
		serve(w)
	})
	h.Inject(func(w http.ResponseWriter, r fakehub.Request, serve func(http.ResponseWriter)) {
		if r.Method == http.MethodHead && r.File == weightsFile {
			asked <- struct{}{}
		}
		onDownload(wait)(w, r, serve)
	})
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "60")
	var group errgroup.Group
	for range processes {
		child := testenv.ChildCommand(t)
		group.Go(func() error {
			out, err := child.CombinedOutput()
			return errors.Wrapf(err, "%s", out)
		})
	}
	for range goroutines {
		group.Go(func() error {
			_, err := Fetch(t.Context(), repo)
			return err
		})
	}
	require.NoError(t, group.Wait())
	assert.Len(t, ranges(h), 1)
	requireFetch(t, repo, small)
}

func TestCancellingKeepsWhatArrived(t *testing.T) {
	files := fakehub.Files{exportedFile: weights}
	h, _, _ := serve(t, files)
	h.Inject(cutAfter(500, true))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := Fetch(ctx, repo, WithProgress(func(done, _ int64) {
		if done == 500 {
			cancel()
		}
	}))
	require.ErrorIs(t, err, context.Canceled)
	h.Inject(nil)
	requireFetch(t, repo, files)
	assert.Equal(t, []string{"", "bytes=500-"}, ranges(h))

	_, err = Fetch(ctx, repo)
	assert.ErrorIs(t, err, context.Canceled, "even for a cached model")
}

func TestADeadlineEndsEveryWait(t *testing.T) {
	h, store, _ := serve(t, small)
	expires := func() {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		start := time.Now()
		_, err := Fetch(ctx, repo)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Less(t, time.Since(start), 10*time.Second)
	}
	path := store.lock(fakehub.ETag(weightsFile, weights))
	require.NoError(t, makeParent(path))
	lock := flock.New(path)
	require.NoError(t, lock.Lock())
	defer lock.Close()
	expires()
	assert.Empty(t, ranges(h))

	h.Inject(answer(http.StatusTooManyRequests, "Retry-After", "60"))
	expires()
}
