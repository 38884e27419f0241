package serve

import (
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/pipeline"
)

// Option configures a server.
type Option func(*settings) error

// settings do not change once they are in use. A reload replaces them.
type settings struct {
	models  []*served
	keys    []digest
	hosts   []string
	limits  Limits
	log     *slog.Logger // nil without one
	created time.Time
	// working counts the requests that use the models.
	working sync.WaitGroup
}

func newSettings(options []Option) (*settings, error) {
	s := &settings{limits: usualLimits, created: time.Now()}
	for _, option := range options {
		if option == nil {
			continue
		} else if err := option(s); err != nil {
			return nil, errors.WithMessage(err, "serve")
		}
	}
	if len(s.models) == 0 {
		return nil, errors.New("serve: there is no model; give one with WithGenerator, WithEmbedder, WithReranker or WithTranscriber")
	}
	return s, nil
}

// WithGenerator answers chats, completions and responses for the model of that name.
func WithGenerator(name string, g *generate.Generator) Option { return withModel(name, g) }

// WithEmbedder answers /v1/embeddings for the model of that name.
func WithEmbedder(name string, e *pipeline.Embedder) Option { return withModel(name, e) }

// WithReranker answers /v1/rerank for the model of that name.
func WithReranker(name string, r *pipeline.Reranker) Option { return withModel(name, r) }

// WithTranscriber answers /v1/audio/transcriptions for the model of that name.
func WithTranscriber(name string, t *pipeline.Transcriber) Option { return withModel(name, t) }

func withModel[M any](name string, m *M) Option {
	return func(s *settings) error {
		switch {
		case name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == unicode.ReplacementChar || !unicode.IsPrint(r) }):
			return errors.Errorf("a model is named %q; give it a name that can be printed", name)
		case m == nil:
			return errors.Errorf("the model %q is nil; get one from its Load function", name)
		case s.named(name) != nil:
			return errors.Errorf("two models are named %q; give each its own name", name)
		}
		s.models = append(s.models, &served{name, m})
		return nil
	}
}

// WithAPIKeys has every route but /healthz and /readyz need one of these as its bearer token, also from [Server.Client].
// Requests with different keys never share a prefix.
func WithAPIKeys(keys ...string) Option {
	return func(s *settings) error {
		if len(keys) == 0 {
			return errors.New("WithAPIKeys has no key; give one, or leave the option out to need none")
		}
		for i, key := range keys {
			if key == "" || strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
				return errors.Errorf("API key %d is empty, or has more than ASCII's visible characters; make one with `openssl rand -hex 24`", i+1)
			}
			s.keys = append(s.keys, digestOf(key))
		}
		return nil
	}
}

// WithHosts accepts these names in a request's Host and Origin, such as that of a proxy in front of the server.
// They have no scheme and no port.
func WithHosts(names ...string) Option {
	return func(s *settings) error {
		for _, name := range names {
			if name == "" || strings.ContainsAny(name, "/* ") || hostname(name) != strings.ToLower(strings.Trim(name, "[]")) {
				return errors.Errorf("%q is not a host's name; give one such as models.example.com, with no scheme, port or wildcard", name)
			}
			s.hosts = append(s.hosts, hostname(name))
		}
		return nil
	}
}

// WithLogger logs a line for each request: at the level Info, or Debug for one that only looks something up, or Error
// if the server was at fault. Without it, only those errors are logged, to [slog.Default].
func WithLogger(log *slog.Logger) Option {
	return func(s *settings) error {
		if log == nil {
			return errors.New("the logger is nil; to log nothing, give slog.New(slog.DiscardHandler)")
		}
		s.log = log
		return nil
	}
}
