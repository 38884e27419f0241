package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/file"
)

const maxListingBytes = 16 << 20

// explainGGUF takes the error for a repository in which no model was found, and says so if it has GGUF files instead.
func (c *client) explainGGUF(ctx context.Context, revision string, err error) error {
	names, listErr := c.list(ctx, revision)
	switch {
	case slices.ContainsFunc(names, namesGGUF):
		return file.ErrGGUF
	case listErr != nil && strings.Contains(strings.ToLower(c.repo), "gguf"): // Not every mirror lists files.
		return fmt.Errorf("%w; to go by its name, %w", err, file.ErrGGUF)
	}
	return err
}

func namesGGUF(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".gguf") }

// list returns the names of a revision's files.
func (c *client) list(ctx context.Context, revision string) (names []string, _ error) {
	address := c.endpoint + "/api/models/" + c.repo + "/revision/" + url.PathEscape(revision)
	response, err := c.send(ctx, http.MethodGet, address, "", c.headTimeout)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var listing struct {
		Siblings []struct {
			Name string `json:"rfilename"`
		}
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxListingBytes)).Decode(&listing)
	for _, sibling := range listing.Siblings {
		names = append(names, sibling.Name)
	}
	return names, err
}
