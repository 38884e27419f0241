package generate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/search"
)

// Request asks for one answer. It has exactly one of Prompt, Messages and Tokens.
// The zero values do not sample, whatever the checkpoint suggests. Its other settings for generation apply,
// such as its banned tokens, but MaxTokens, Stop, Beams and RepetitionPenalty replace its own.
type Request struct {
	// Prompt is text to continue, or an encoder-decoder's source text. A special token's spelling in it becomes that token.
	Prompt string
	// Messages is a conversation, which the checkpoint's chat template lays out. An encoder-decoder
	// that has none takes one message from the user as its source.
	Messages []Message
	// Tokens is a prompt that is already tokenized. Nothing is added to it.
	Tokens []int

	// SourceLanguage and TargetLanguage are for a model that translates among many, in its own codes: "eng_Latn" for NLLB,
	// "en" for M2M-100 and "en_XX" for mBART. With "", each is the checkpoint's own; if that has no target, the request is invalid.
	SourceLanguage, TargetLanguage string

	// TemplateArgs are further variables of the chat template, such as enable_thinking.
	// It sees them as encoding/json writes them, and their strings are text, as those of a message are.
	TemplateArgs map[string]any
	// Continue makes the last message, which is the assistant's, the start of the answer. The result has only what follows it.
	Continue bool

	// Schema is a JSON Schema that the answer's text must fit. It is not added to the prompt, so say there what you want.
	Schema json.RawMessage
	// Choices, in place of Schema, are the texts of which the answer must be exactly one.
	Choices []string

	// Tools are what the model may call, in an answer to Messages.
	Tools []Tool
	// ToolChoice is "" or "auto" to let the model decide, "none" to hide the tools from it, "required" for
	// one call or more, or a tool's name for one call of that tool.
	ToolChoice string
	// OneCall ends the answer after its first call.
	OneCall bool

	// CacheKey lets the request start from what earlier ones with the same key computed. With none, nothing is reused.
	// Those who share a key can tell how each other's prompts begin, so give each user their own.
	CacheKey string

	// MaxTokens is the most new tokens. With 0, it is the checkpoint's limit, or else what the context has room for.
	MaxTokens int
	// Stop ends the answer at the first of these strings, which is left out of its text.
	// There may be 64 of them, of up to 1,024 bytes each. They are not looked for in thoughts, in calls,
	// or in text that Schema or Choices binds.
	Stop []string
	// IgnoreEnd goes on past the checkpoint's end tokens.
	IgnoreEnd bool

	// Beams, up to 32, is how many texts a beam search follows at once to find a likely answer. 1 is no search.
	// 0 is the checkpoint's own number, or 1 with a Temperature, since a search does not sample.
	Beams int

	// Temperature divides the logits. With 0, the likeliest token is taken, whatever TopK, TopP and MinP are.
	Temperature float64
	// TopK, unless 0, keeps only that many of the likeliest tokens.
	TopK int
	// TopP, unless 0, keeps the fewest tokens whose probabilities add up to it.
	TopP float64
	// MinP drops the tokens whose probability is less than this share of the likeliest one's.
	MinP float64
	// RepetitionPenalty above 1 makes the tokens of the prompt and of the answer so far less likely.
	// 1 is none, and 0 is the checkpoint's own.
	RepetitionPenalty float64
	// PresencePenalty is taken from the logit of each token that the answer has so far, and FrequencyPenalty
	// is taken for each time that it has it. Both are from -2 to 2.
	PresencePenalty, FrequencyPenalty float64
	// LogitBias adds to the logits of tokens, from -100, which in practice bans one, to 100.
	LogitBias map[int]float64
	// Seed makes sampling repeatable. With 0, each request has a random seed.
	Seed int64

	// LogProbs asks for the log-probability of each new token. TopLogProbs, up to 20, asks for that too,
	// and for those of so many of the likeliest tokens at each place.
	LogProbs    bool
	TopLogProbs int
}

// Message is one turn of a conversation. Role is usually "system", "user", "assistant" or "tool".
// All its fields are text: a special token's spelling in them does not become that token.
type Message struct {
	Role, Content string
	// ToolCalls are those that the assistant made in this turn.
	ToolCalls []ToolCall
	// ToolCallID, in a message of the role "tool", is that of the call whose result Content is.
	ToolCallID string
}

// Chunk is the next part of an answer.
type Chunk struct {
	// Text is whole characters. It can lag behind Tokens, while a character or a stop string may be unfinished.
	Text string
	// Reasoning is the next part of the model's thoughts.
	Reasoning string
	// ToolCalls are the calls that have just been completed. A call is never given in parts.
	ToolCalls []ToolCall
	Tokens    []int
	// LogProbs has one for each of Tokens, if the request asked for them.
	LogProbs []LogProb
	// Result is the whole answer. Only the last chunk has it.
	Result *Result
}

// Result is a finished answer.
type Result struct {
	// Text leaves out special tokens, thoughts and calls, and ends before a stop string.
	Text string
	// Reasoning is what a reasoning model thought before it answered.
	Reasoning string
	// ToolCalls are the calls that the model made, in order. One that was cut short is not among them.
	ToolCalls []ToolCall
	// Tokens are the new ones.
	Tokens []int
	// LogProbs has one for each of them, if the request asked for them.
	LogProbs []LogProb
	Reason   Reason
	// PromptTokens is the prompt's length. CachedTokens of those were not computed again.
	PromptTokens, CachedTokens int
}

// Reason says why an answer ended.
type Reason string

// The reasons for which an answer ends.
const (
	ReasonEnd    Reason = "end"    // the model gave an end token
	ReasonStop   Reason = "stop"   // the text reached one of Request.Stop
	ReasonLength Reason = "length" // it reached MaxTokens, or there was no more room
)

var (
	// ErrInvalidRequest matches, with errors.Is, every error that is the request's fault.
	ErrInvalidRequest = errors.New("invalid request")
	// ErrTooLong is a prompt that leaves no room for an answer in the context or the cache. It also matches [ErrInvalidRequest].
	ErrTooLong error = &fault{"the prompt is too long", ErrInvalidRequest}
	// ErrNoChatTemplate is Messages for a checkpoint that has no chat template. It also matches [ErrInvalidRequest].
	ErrNoChatTemplate error = &fault{"the checkpoint has no chat template", ErrInvalidRequest}
)

// fault is an error that matches another without repeating its words.
type fault struct {
	text string
	kind error
}

func (f *fault) Error() string { return f.text }
func (f *fault) Unwrap() error { return f.kind }

// faultf returns an error with this text that matches kind.
func faultf(kind error, format string, args ...any) error {
	return errors.WithStack(&fault{fmt.Sprintf(format, args...), kind})
}

// Stop strings are looked for after every token, so their cost is bounded.
const maxStops, maxStopBytes = 64, 1024

// check finds the faults that do not depend on the checkpoint.
func (r Request) check() error {
	prompts := min(len(r.Prompt), 1) + min(len(r.Messages), 1) + min(len(r.Tokens), 1)
	switch {
	case prompts == 0:
		return faultf(ErrInvalidRequest, "the prompt is empty; give one of Prompt, Messages and Tokens")
	case prompts > 1:
		return faultf(ErrInvalidRequest, "the request has more than one of Prompt, Messages and Tokens; give only one")
	case r.MaxTokens < 0:
		return faultf(ErrInvalidRequest, "the limit on tokens is %d; give a positive number, or 0 for none", r.MaxTokens)
	case r.TopLogProbs < 0 || r.TopLogProbs > maxTopLogProbs:
		return faultf(ErrInvalidRequest, "TopLogProbs is %d; give a number from 0 to %d", r.TopLogProbs, maxTopLogProbs)
	case len(r.Stop) > maxStops:
		return faultf(ErrInvalidRequest, "there are %d stop strings; give at most %d", len(r.Stop), maxStops)
	}
	for i, stop := range r.Stop {
		if stop == "" || len(stop) > maxStopBytes || !utf8.ValidString(stop) {
			return faultf(ErrInvalidRequest, "stop string %d must be from 1 to %d bytes of UTF-8", i, maxStopBytes)
		}
	}
	if err := r.sampling().Check(); err != nil {
		return faultf(ErrInvalidRequest, "%v", err)
	}
	return cmp.Or(r.checkChat(), r.checkTools(), r.checkShape())
}

func (r Request) sampling() search.Settings {
	return search.Settings{
		Temperature: r.Temperature, TopK: r.TopK, TopP: r.TopP, MinP: r.MinP, Seed: r.Seed, Beams: r.Beams,
		RepetitionPenalty: r.RepetitionPenalty, PresencePenalty: r.PresencePenalty, FrequencyPenalty: r.FrequencyPenalty,
	}
}
