package hub

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

const (
	commitHeader     = "X-Repo-Commit"
	linkedETagHeader = "X-Linked-Etag"
	linkedSizeHeader = "X-Linked-Size"
)

// remoteFile is a file of one commit, as the hub describes it.
type remoteFile struct {
	name, url, etag string
	size            int64 // or sizeUnknown
}

// fits reports whether there is a file of the right size at the path.
func (f remoteFile) fits(path string) bool {
	info, err := os.Stat(path)
	return err == nil && (f.size == sizeUnknown || info.Size() == f.size)
}

func (c *client) head(ctx context.Context, address string, policy retryPolicy) (response *http.Response, err error) {
	err = policy.do(ctx, func() (_ bool, err error) {
		if response, err = c.send(ctx, http.MethodHead, address, "", c.headTimeout); err == nil {
			_ = response.Body.Close()
		}
		return false, err
	})
	return response, err
}

// earliest returns a header from the first response that has it, in a chain of redirects.
func earliest(response *http.Response, header string) (value string) {
	for ; response != nil; response = response.Request.Response {
		value = cmp.Or(response.Header.Get(header), value)
	}
	return value
}

// resolve returns the commit that a revision is now. The hub gives it with any
// file, even a missing one; a mirror may give it only with a file that exists.
func (c *client) resolve(ctx context.Context, revision string, policy retryPolicy) (commit string, err error) {
	for _, name := range checkpoint.Landmarks {
		var response *http.Response
		var missing refusal
		switch response, err = c.head(ctx, c.url(revision, name), policy); {
		case err == nil:
			commit = earliest(response, commitHeader)
		case errors.As(err, &missing) && missing.code == codeNoFile && missing.commit != "":
			commit = missing.commit
		case isPlainNotFound(err) || hasCode(err, codeNoFile):
			continue
		default:
			return "", err
		}
		if isCommit(revision) {
			return revision, nil
		}
		if !isCommit(commit) {
			return "", c.notAHub(commitHeader, commit)
		}
		return commit, nil
	}
	return "", err
}

func (c *client) describe(ctx context.Context, commit, name string) (remoteFile, error) {
	file := remoteFile{name: name, url: c.url(commit, name), size: sizeUnknown}
	response, err := c.head(ctx, file.url, c.retry)
	if err != nil {
		return file, err
	}
	etag := cmp.Or(earliest(response, linkedETagHeader), response.Header.Get("ETag"))
	if file.etag = strings.Trim(strings.TrimPrefix(etag, "W/"), `"`); !isETag(file.etag) {
		return file, c.notAHub("ETag", etag)
	}
	if size, err := strconv.ParseUint(earliest(response, linkedSizeHeader), 10, 63); err == nil {
		file.size = int64(size)
	} else if response.StatusCode == http.StatusOK {
		file.size = response.ContentLength
	}
	return file, nil
}

// open returns a file's content from the offset, or from 0 if the server cannot
// resume. It always asks the hub, since the address that the hub redirects to expires.
func (c *client) open(ctx context.Context, file remoteFile, offset int64) (body io.ReadCloser, start int64, err error) {
	var byteRange string
	if offset > 0 {
		byteRange = fmt.Sprintf("bytes=%d-", offset)
	}
	response, err := c.send(ctx, http.MethodGet, file.url, byteRange, c.stallTimeout)
	var refused refusal
	switch {
	case offset > 0 && errors.As(err, &refused) && refused.status == http.StatusRequestedRangeNotSatisfiable:
		return c.open(ctx, file, 0)
	case err != nil:
		return nil, 0, err
	case response.StatusCode == http.StatusOK:
		return response.Body, 0, nil
	case response.StatusCode == http.StatusPartialContent && strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset)):
		return response.Body, offset, nil
	}
	_ = response.Body.Close()
	if offset > 0 {
		return c.open(ctx, file, 0)
	}
	return nil, 0, c.refused(response)
}

func (c *client) notAHub(header, value string) error {
	return errors.Errorf("%s gave %.100q for the header %s, which a hub would not; check your proxy and HF_ENDPOINT", c.address, value, header)
}
