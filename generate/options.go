package generate

import (
	"io/fs"

	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/model"
)

// Option configures a load.
type Option func(*settings)

type settings struct {
	source     network.Source
	precision  model.Precision
	cacheBytes *int64
	draft      string
}

// WithPrecision trades accuracy for speed and memory. [model.Int8] and [model.Int4] round the weights
// as they load, unless `ndtorch quantize` has. With any precision, the cache holds keys and values as integers of 16 or 8 bits.
func WithPrecision(p model.Precision) Option { return func(s *settings) { s.precision = p } }

// WithCacheSize bounds the memory that holds the keys and values of all requests. It is taken as it is
// needed. The default is room for 16,384 tokens, but at most 2 GiB, and at most half of what the
// engine's MemoryLimit leaves free once the weights have loaded.
func WithCacheSize(bytes int64) Option { return func(s *settings) { s.cacheBytes = &bytes } }

// WithDraft names the folder of a much smaller model with the same vocabulary, which guesses the next tokens for
// the large one to check in one step. Answers come sooner, and are the same. With "", there is no draft.
func WithDraft(dir string) Option { return func(s *settings) { s.draft = dir } }

// WithFS reads the checkpoint's folder, and an adapter's and a draft's, from fsys, such as an embed.FS.
func WithFS(fsys fs.FS) Option { return func(s *settings) { s.source.FS = fsys } }

// WithAdapter merges a LoRA into the weights as they load, as [model.WithAdapter] does. If its folder also has
// a tokenizer, that and its chat template are used.
func WithAdapter(dir string) Option { return func(s *settings) { s.source.Adapter = dir } }
