package tokenizer

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
)

// Tokenizer is one checkpoint's tokenizer, made by [Load] or [LoadAuto]. It is safe to share, and needs no closing.
type Tokenizer struct{ inner *tokenize.Tokenizer }

// Encoding is a text, or a pair of texts, as tokens. Its slices have one item for
// each token, and belong to the caller.
type Encoding struct {
	IDs, TypeIDs []int
	// Offsets says where each token came from, in the text that it belongs to. Tokens
	// that share a character each have all of it. Those marked in Special have the zero Span.
	Offsets []Span
	// Special marks the tokens that were put around the texts, such as [CLS]. As in
	// Python's special_tokens_mask, one that was spelled in the text is not marked.
	Special []bool
	// Truncated reports that [WithMaxTokens] left something out.
	Truncated bool
}

// Span is the bytes of a text from Start up to End:
//
//	struct{ Start, End int }
type Span = tokenize.Span

// Load reads the tokenizer in a checkpoint's folder.
//
// If there is a tokenizer.json, that alone describes it. Otherwise it is built as
// transformers builds it: from vocab.txt (BERT, MPNet), from vocab.json and merges.txt
// (RoBERTa, GPT-2, Qwen2) or from a SentencePiece model (T5, DeBERTa, XLM-R, Marian, Llama),
// with the settings in tokenizer_config.json, special_tokens_map.json, added_tokens.json and config.json.
func Load(dir string) (*Tokenizer, error) { return load(dir, tokenize.LoadPlain) }

// LoadAuto is [Load] as transformers' AutoTokenizer does it, which is what its pipelines use. It follows
// tokenizer_config.json on added tokens, on the side to cut, on split_special_tokens and on the clean-up of
// decoded spaces. Most of transformers' classes take little more than the vocabulary from tokenizer.json,
// and build the rest from those settings. Load and LoadAuto agree for most checkpoints.
func LoadAuto(dir string) (*Tokenizer, error) { return load(dir, tokenize.Load) }

func load(dir string, build func(*checkpoint.Folder) (*tokenize.Tokenizer, error)) (_ *Tokenizer, err error) {
	defer func() { err = errors.WithMessagef(err, "tokenizer: load %q", dir) }()
	folder, err := checkpoint.Open(nil, dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	inner, err := build(folder)
	if err != nil {
		return nil, err
	}
	return &Tokenizer{inner}, nil
}

// Encode returns the tokens of a text, with the model's special tokens around them.
// It is an error if the text is not valid UTF-8.
func (t *Tokenizer) Encode(text string, opts ...Option) (Encoding, error) {
	e, err := t.inner.Encode(text, gather(opts))
	return Encoding(e), err
}

// EncodePair returns the tokens of two texts, such as a query and a document, as the model expects them together.
func (t *Tokenizer) EncodePair(a, b string, opts ...Option) (Encoding, error) {
	e, err := t.inner.EncodePair(a, b, gather(opts))
	return Encoding(e), err
}

// Decode returns the text of ids, without the special tokens. Bytes that do not make
// a whole character become U+FFFD. An id that is not in the vocabulary is an error.
func (t *Tokenizer) Decode(ids []int) (string, error) { return t.inner.Decode(ids) }

// Token returns the vocabulary's spelling of an id, such as "##ing" or "Ġthe", and whether there is one.
func (t *Tokenizer) Token(id int) (string, bool) { return t.inner.Token(id) }
