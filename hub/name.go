package hub

import (
	"regexp"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

var (
	repoPattern = regexp.MustCompile(`^(\w([\w.-]*\w)?/)?\w([\w.-]{0,94}\w)?$`)
	isCommit    = regexp.MustCompile(`^[0-9a-f]{40}$`).MatchString
	// An ETag becomes the name of a file in the cache.
	isETag = regexp.MustCompile(`^\w[\w.:=+-]{0,199}$`).MatchString
)

// parseName accepts the names that huggingface_hub does. "--" is refused since
// it stands for "/" in the cache.
func parseName(name string) (repo, revision string, err error) {
	repo, revision, found := strings.Cut(name, "@")
	if !found {
		revision = "main"
	}
	switch {
	case !repoPattern.MatchString(repo), strings.Contains(repo, "--"), strings.Contains(repo, ".."), strings.HasSuffix(repo, ".git"):
		return "", "", errors.New("this is not a model's name; write OWNER/NAME or OWNER/NAME@REVISION, as in google-bert/bert-base-uncased")
	case !checkpoint.StaysInside(revision):
		return "", "", errors.Errorf("%q is not a revision; after the @ write a branch, a tag or a commit", revision)
	}
	return repo, revision, nil
}
