package generate

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// vocabulary is what a checkpoint says of text: its tokenizer and chat template. It is safe to share.
type vocabulary struct {
	tokenizer *tokenizer.Tokenizer // nil if the folder has none
	options   []tokenizer.Option
	special   map[int]bool
	size      int // of the network's vocabulary; 0 if it is not known

	template    *chat.Template
	templateErr error // why there is no template
}

func loadVocabulary(dir string) (*vocabulary, error) {
	v := new(vocabulary)
	if !slices.ContainsFunc([]string{"tokenizer.json", "vocab.json", "vocab.txt"}, func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err == nil
	}) {
		return v, nil
	}

	var err error
	if v.tokenizer, err = tokenizer.LoadAuto(dir); err != nil {
		return nil, err
	}
	config, err := readTokenizerConfig(dir)
	if err != nil {
		return nil, err
	}
	if config["split_special_tokens"] == true {
		v.options = []tokenizer.Option{tokenizer.WithSpecialTokensAsText()}
	}
	special := v.tokenizer.SpecialTokens()
	v.special = map[int]bool{}
	for _, id := range special {
		v.special[id] = true
	}
	v.template, v.templateErr = loadChatTemplate(dir, config)
	return v, nil
}

// prompt returns the tokens of a request that has passed its check. They belong to the caller.
func (v *vocabulary) prompt(ctx context.Context, r Request, limit int) ([]int, error) {
	switch {
	case v.tokenizer == nil && (len(r.Tokens) == 0 || len(r.Stop) > 0):
		err := ErrInvalidRequest
		if len(r.Messages) > 0 {
			err = ErrNoChatTemplate
		}
		return nil, faultf(err, "the checkpoint has no tokenizer.json, which Prompt, Messages and Stop need; use Tokens, "+
			"or write one in Python with AutoTokenizer.from_pretrained(name).save_pretrained(folder)")
	case len(r.Tokens) > limit:
		return nil, tooLong(limit)
	case len(r.Tokens) > 0:
		return slices.Clone(r.Tokens), v.checkTokens(r.Tokens)
	case r.Prompt != "":
		return v.encode(r.Prompt, limit)
	case v.templateErr != nil:
		return nil, v.templateErr
	}
	laidOut, err := layOut(ctx, v.template, r.Messages, limit)
	if err != nil {
		return nil, err
	}
	return v.encode(laidOut.Text, limit, laidOut.Options()...)
}

func (v *vocabulary) encode(text string, limit int, opts ...tokenizer.Option) ([]int, error) {
	// The spare tokens leave room for the special ones under any limit.
	encoding, err := v.tokenizer.Encode(text, slices.Concat(opts, v.options, []tokenizer.Option{tokenizer.WithMaxTokens(limit + 8)})...)
	switch {
	case err != nil:
		return nil, faultf(ErrInvalidRequest, "%v", err)
	case encoding.Truncated || len(encoding.IDs) > limit:
		return nil, tooLong(limit)
	case len(encoding.IDs) == 0:
		return nil, faultf(ErrInvalidRequest, "the prompt has no tokens; give it some text")
	}
	return encoding.IDs, v.checkTokens(encoding.IDs)
}

func (v *vocabulary) checkTokens(tokens []int) error {
	for i, token := range tokens {
		if token < 0 || v.size > 0 && token >= v.size {
			return faultf(ErrInvalidRequest, "token %d of the prompt is %d, and the network knows only 0 to %d; use its own tokenizer", i, token, v.size-1)
		}
	}
	return nil
}

func tooLong(limit int) error {
	return faultf(ErrTooLong, "the prompt is too long: there is room for %d tokens; shorten it", limit)
}

// readJSON leaves into as it is if there is no such file.
func readJSON(dir, name string, into any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return errors.WithStack(err)
	}
	return errors.Wrapf(json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into), "%s is damaged, or of another kind", name)
}
