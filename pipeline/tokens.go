package pipeline

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// untypedTokenizers are the classes for which transformers gives a model no token_type_ids.
var untypedTokenizers = []string{"PreTrainedTokenizer", "TokenizersBackend", "DistilBertTokenizer", "RobertaTokenizer", "XLMRobertaTokenizer", "MPNetTokenizer"}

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
