package generate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/decode/shape"
	"github.com/ndtorch/ndtorch/internal/gate"
)

// vocabulary is what a checkpoint says of text: its tokenizer and chat template. It is safe to share.
type vocabulary struct {
	tokenizer *tokenize.Tokenizer // nil if the folder has none
	special   map[int]bool
	size      int               // of the network's vocabulary; 0 if it is not known
	sources   int               // how many tokens its encoder knows; 0 without one
	shapes    *shape.Vocabulary // nil until the network is known, and without a tokenizer

	assistant   *chat.Assistant
	templateErr error // why there is no assistant
}

func loadVocabulary(folder *checkpoint.Folder) (*vocabulary, error) {
	if !tokenize.Present(folder) {
		return new(vocabulary), nil
	}
	t, err := tokenize.Load(folder)
	if err != nil {
		return nil, errors.WithMessage(err, "tokenizer")
	}
	v := &vocabulary{tokenizer: t, special: map[int]bool{}}
	for _, id := range t.SpecialTokens() {
		v.special[id] = true
	}
	v.assistant, v.templateErr = loadAssistant(t)
	return v, nil
}

// withEndOfTurn mends the end tokens of Qwen3.5, whose config names only the end of a document. Its answers would run on into further turns.
func (v *vocabulary) withEndOfTurn(config *checkpoint.Config, ends []int) []int {
	if v.tokenizer == nil || !strings.HasPrefix(config.ModelType, "qwen3_5") {
		return ends
	}
	document, endsDocuments := v.tokenizer.ID("<|endoftext|>")
	turn, endsTurns := v.tokenizer.ID(v.tokenizer.Named["eos_token"])
	if endsDocuments && endsTurns && turn != document && slices.Equal(ends, []int{document}) {
		return []int{document, turn}
	}
	return ends
}

// serve takes the number of a network's logits, and the tokens that end its answers.
func (v *vocabulary) serve(size int, ends []int) {
	v.size = size
	if v.tokenizer != nil {
		v.shapes = shape.NewVocabulary(v.tokenizer, size, ends)
	}
}

// prompt returns the tokens of a request that has passed its check, which belong to the caller, and how Messages were laid out.
func (v *vocabulary) prompt(ctx context.Context, r Request, limit int) (tokens []int, turn chat.Turn, err error) {
	if v, err = v.reading(r); err != nil {
		return nil, turn, err
	}
	switch {
	case v.tokenizer == nil && (len(r.Tokens) == 0 || len(r.Stop) > 0 || r.bindsText()):
		err := ErrInvalidRequest
		if len(r.Messages) > 0 {
			err = ErrNoChatTemplate
		}
		return nil, turn, faultf(err, "the checkpoint has no tokenizer.json, which Prompt, Messages, Stop, Schema and Choices need; use Tokens, "+
			"or write one in Python with AutoTokenizer.from_pretrained(name).save_pretrained(folder)")
	case len(r.Tokens) > limit:
		return nil, turn, tooLong(limit)
	case len(r.Tokens) > 0:
		return slices.Clone(r.Tokens), turn, v.checkTokens(r.Tokens)
	case r.Prompt != "":
		tokens, err = v.encode(ctx, r.Prompt, limit, tokenize.Options{})
		return tokens, turn, err
	case v.sources > 0 && errors.Is(v.templateErr, ErrNoChatTemplate):
		tokens, err = v.encodeAlone(ctx, r, limit)
		return tokens, turn, err
	case v.templateErr != nil:
		return nil, turn, v.templateErr
	}
	if turn, err = layOut(ctx, v.assistant, r, limit); err != nil {
		return nil, turn, err
	}
	tokens, err = v.encode(ctx, turn.Text, limit, turn.Options())
	return tokens, turn, err
}

// encodeAlone takes a user's message as an encoder's source.
func (v *vocabulary) encodeAlone(ctx context.Context, r Request, limit int) ([]int, error) {
	if len(r.Messages) > 1 || r.Messages[0].Role != "user" || len(r.Tools)+len(r.TemplateArgs)+len(r.Messages[0].ToolCalls) > 0 {
		return nil, faultf(ErrNoChatTemplate, "the checkpoint is an encoder-decoder with no chat template, which reads one text; "+
			`give that as Prompt, or as one message of the role "user", with no tools`)
	}
	return v.encode(ctx, r.Messages[0].Content, limit, tokenize.Options{SpecialAsText: true})
}

func (v *vocabulary) encode(ctx context.Context, text string, limit int, o tokenize.Options) ([]int, error) {
	o.MaxTokens = new(limit + 8) // The spare tokens leave room for the special ones under any limit.
	var refusal error
	o.Turn = func() (done func(), _ error) {
		done, refusal = takeTurn(ctx)
		return done, refusal
	}
	encoding, err := v.tokenizer.Encode(text, o)
	switch {
	case refusal != nil:
		return nil, refusal
	case err != nil:
		return nil, faultf(ErrInvalidRequest, "%v", err)
	case encoding.Truncated || len(encoding.IDs) > limit:
		return nil, tooLong(limit)
	case len(encoding.IDs) == 0:
		return nil, faultf(ErrInvalidRequest, "the prompt has no tokens; give it some text")
	}
	return encoding.IDs, v.checkTokens(encoding.IDs)
}

// takeTurn makes heavy tokenizing wait at the gate.
func takeTurn(ctx context.Context) (done func(), err error) {
	e, err := engine.Get()
	if err != nil {
		return nil, err
	}
	return gate.Of(e).Turn(ctx)
}

func (v *vocabulary) checkTokens(tokens []int) error {
	size := cmp.Or(v.sources, v.size)
	for i, token := range tokens {
		if token < 0 || size > 0 && token >= size {
			return faultf(ErrInvalidRequest, "token %d of the prompt is %d, and the network knows only 0 to %d; use its own tokenizer", i, token, size-1)
		}
	}
	return nil
}

func tooLong(limit int) error {
	return faultf(ErrTooLong, "the prompt is too long: there is room for %d tokens; shorten it", limit)
}
