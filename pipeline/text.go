package pipeline

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// usualTokens is the limit for a folder that states none.
const usualTokens = 512

// reader is a network for texts, with its tokenizer.
type reader struct {
	*network
	textSettings
	tokenizer *tokenizer.Tokenizer
	limit     int  // on a text's tokens
	typed     bool // The model gets the tokens' types, and not zeros.
	lowers    bool
	options   []tokenizer.Option // for every text
	shape     result
}

// untypedTokenizers are the classes for which transformers gives a model no token_type_ids.
var untypedTokenizers = []string{"PreTrainedTokenizer", "TokenizersBackend", "DistilBertTokenizer", "RobertaTokenizer", "XLMRobertaTokenizer", "MPNetTokenizer"}

// openReader loads the text model in a folder. The module is sentence-transformers' account of it, if any.
func openReader(n *network, s *settings, head family.Head, module transformerModule) (*reader, error) {
	folder := folderAt(filepath.Join(n.dir, module.path))
	if err := n.readConfig(folder, head); err != nil {
		return nil, err
	}
	r := &reader{network: n, textSettings: s.textSettings, lowers: module.Lowers}
	if err := r.readTokenizer(folder, module.MaxTokens); err != nil {
		return nil, err
	}
	trial, err := r.tokenizer.Encode("Some words.", tokenizer.WithMaxTokens(r.limit))
	if err == nil {
		r.shape, err = n.open(folder, r.input(trial, nil))
	}
	return r, err
}

func (r *reader) readTokenizer(folder *checkpoint.Folder, moduleLimit int) (err error) {
	if r.tokenizer, err = tokenizer.LoadAuto(folder.Path); err != nil {
		return err
	}
	var c struct {
		Class  string   `json:"tokenizer_class"`
		Inputs []string `json:"model_input_names"`
		Limit  float64  `json:"model_max_length"` // 1e30 for none
		Older  float64  `json:"max_len"`
		Splits bool     `json:"split_special_tokens"`
		Side   string   `json:"truncation_side"`
	}
	if _, err := folder.ReadJSON("tokenizer_config.json", &c); err != nil {
		return err
	} else if c.Side == "left" {
		return errors.New(`tokenizer_config.json sets truncation_side to "left", which ndtorch does not implement`)
	}
	if c.Splits {
		r.options = []tokenizer.Option{tokenizer.WithSpecialTokensAsText()}
	}
	r.typed = slices.Contains(c.Inputs, "token_type_ids") || c.Inputs == nil && !slices.Contains(untypedTokenizers, strings.TrimSuffix(c.Class, "Fast"))

	const none = 1 << 24
	positions := none
	if r.config != nil && r.config.MaxTokens() > 0 {
		positions = r.config.MaxTokens()
	}
	if r.limit = min(positions, cmp.Or(moduleLimit, int(min(cmp.Or(c.Limit, c.Older), none)), none)); r.limit == none {
		r.limit = usualTokens
	}
	if r.maxTokens != nil {
		if r.limit = *r.maxTokens; r.limit < 1 || r.limit > positions {
			return errors.Errorf("WithMaxTokens(%d): the model takes from 1 to %d", r.limit, positions)
		}
	}
	return nil
}

func (r *reader) input(e tokenizer.Encoding, done func(result)) input {
	if !r.typed {
		clear(e.TypeIDs)
	}
	return input{ids: e.IDs, types: e.TypeIDs, done: done}
}

// encode tokenizes one text or a pair, after a prompt, and cuts it to the limit.
func (r *reader) encode(prompt string, texts ...string) (tokenizer.Encoding, error) {
	for i, text := range texts {
		// The tokenizer never reads this far, so there is no need to copy more.
		if end := 4<<20 + 128*r.limit; len(text) > end && (r.lowers || prompt != "") {
			for ; end < len(text) && !utf8.RuneStart(text[end]); end++ {
			}
			text = text[:end]
		}
		if texts[i], prompt = prompt+text, ""; r.lowers {
			texts[i] = r.lower(texts[i])
		}
	}
	options := append([]tokenizer.Option{tokenizer.WithMaxTokens(r.limit)}, r.options...)
	if len(texts) == 2 {
		return r.tokenizer.EncodePair(texts[0], texts[1], options...)
	}
	return r.tokenizer.Encode(texts[0], options...)
}

var bracketedOrNot = regexp.MustCompile(`\[[A-Z]+\]|[^[]+`)

// lower keeps special tokens such as [SEP]. It leaves invalid text for the tokenizer to refuse.
func (r *reader) lower(text string) string {
	if !utf8.ValidString(text) {
		return text
	}
	return bracketedOrNot.ReplaceAllStringFunc(text, func(part string) string {
		if part[0] == '[' {
			if e, _ := r.tokenizer.Encode(part, tokenizer.WithoutSpecialTokens()); len(e.IDs) == 1 {
				return part
			}
		}
		return strings.ToLower(strings.ReplaceAll(part, "İ", "i\u0307")) // Go maps it to a plain i.
	})
}

// read runs count texts through a reader, and returns what finish makes of each result.
func read[T any](ctx context.Context, r *reader, count int, encode func(i int) (tokenizer.Encoding, error), finish func(result) T) ([]T, error) {
	if r == nil {
		return nil, errors.WithStack(errNoPipeline)
	}
	results := make([]T, count)
	var mu sync.Mutex
	var cut []int
	err := r.each(ctx, count, func(i int, add func(input, int) error) error {
		e, err := encode(i)
		switch {
		case err != nil:
			return errors.WithMessagef(err, "text %d", i)
		case len(e.IDs) == 0:
			return errors.Errorf("text %d has no tokens, and this tokenizer adds none; leave it out", i)
		case e.Truncated && r.refusesLong:
			return errors.Wrapf(ErrTooLong, "text %d has more than %d tokens", i, r.limit)
		case e.Truncated:
			mu.Lock()
			cut = append(cut, i)
			mu.Unlock()
		}
		return add(r.input(e, func(out result) { results[i] = finish(out) }), len(e.IDs))
	})
	if err != nil {
		return nil, errors.WithMessage(err, "pipeline")
	}
	r.truncated.Add(int64(len(cut)))
	if slices.Sort(cut); r.onTruncation != nil {
		for _, i := range cut {
			r.onTruncation(ctx, i)
		}
	}
	return results, nil
}
