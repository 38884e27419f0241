package hub

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"
)

const publicHub = "https://huggingface.co"

type settings struct {
	cache, endpoint           string
	offline                   bool
	headTimeout, stallTimeout time.Duration
	retry                     retryPolicy
	report                    func(done, total int64)
}

// readSettings reads the variables that huggingface_hub does, with their older spellings.
func readSettings() (settings, error) {
	cache := expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home(), "hub")))
	if strings.HasPrefix(cache, "~/") {
		return settings{}, errors.New("there is no home folder for the cache; set HF_HOME")
	}
	cache, err := filepath.Abs(cache)
	return settings{
		cache:        cache,
		endpoint:     strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), publicHub), "/"),
		offline:      isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		headTimeout:  timeout("HF_HUB_ETAG_TIMEOUT"),
		stallTimeout: timeout("HF_HUB_DOWNLOAD_TIMEOUT"),
		retry:        patient,
	}, errors.WithStack(err)
}

func home() string {
	return cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
}

// readToken returns "" if there is no token.
func readToken() (string, error) {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return "", nil
	}
	if token := strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); token != "" {
		return token, nil
	}
	saved, err := os.ReadFile(expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home(), "token"))))
	// In a shared HF_HOME the token may be another user's, and public models need none.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	return strings.TrimSpace(string(saved)), errors.Wrap(err, "read the saved token")
}

// expand replaces a leading ~ and the variables that are set, as Python does in these paths.
func expand(path string) string {
	if dir, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = dir + path[1:]
	}
	return os.Expand(path, func(name string) string {
		if value, ok := os.LookupEnv(name); ok {
			return value
		}
		return "$" + name
	})
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func timeout(variable string) time.Duration {
	if seconds, err := strconv.ParseInt(os.Getenv(variable), 10, 32); err == nil && seconds > 0 {
		return time.Duration(seconds) * time.Second
	}
	return 10 * time.Second
}
