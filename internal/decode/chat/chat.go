// Package chat lays a conversation out with a checkpoint's chat template, as apply_chat_template does in transformers.
//
// Unlike there, a special token's spelling in a message or in a conversation's variables stays text.
package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/chat/jinja"
)

// Template is safe to share.
type Template struct {
	source   string
	parsed   *jinja.Template
	defaults jinja.Dict
}

// Conversation is what a template lays out.
type Conversation struct {
	Messages []Message
	// InParts gives the template each content as a list of one part, {"type": "text", "text": ...}.
	InParts bool
	// Variables are the template's others, such as add_generation_prompt and tools. It sees them as encoding/json
	// writes them, so a struct or a json.RawMessage keeps the order of its keys.
	Variables map[string]any
	// MaxTokens, unless 0, refuses at once a conversation that is far too long for that many tokens.
	MaxTokens int
	// Continue ends the prompt where the last message's content ends.
	Continue bool

	argumentsAsText bool
}

// Prompt is a conversation laid out.
type Prompt struct {
	Text string
	// Quoted has the parts of Text that came from the conversation.
	Quoted []tokenize.Span
	// Markers are the spellings of tokens that are not special, but stay text in those parts all the same.
	Markers []string
}

// Options are those with which to encode the text.
func (p Prompt) Options() tokenize.Options {
	return tokenize.Options{NoSpecial: true, TextSpans: p.Quoted, AlsoSpecial: p.Markers}
}

// Invalid is an error that is the conversation's fault, and not the template's.
type Invalid string

func (i Invalid) Error() string { return string(i) }

func invalid(format string, args ...any) error {
	return errors.WithStack(Invalid(fmt.Sprintf(format, args...)))
}

// ErrTooLong is a conversation that cannot fit its MaxTokens.
var ErrTooLong = errors.New("the conversation is too long")

func tooLong() error { return errors.WithStack(ErrTooLong) }

// A conversation of more bytes than these allow is too long without being laid out.
const spareBytes, bytesPerToken = 64 << 10, 64

// Parse takes a template's source, and the spellings of bos_token, eos_token and the other named tokens.
func Parse(source string, tokens map[string]string) (*Template, error) {
	parsed, err := jinja.Parse(source)
	if err != nil {
		return nil, errors.WithMessage(err, "the checkpoint's chat template cannot be read")
	}
	t := &Template{source: source, parsed: parsed}
	for name, spelling := range tokens {
		t.defaults.Set(name, jinja.Own(spelling))
	}
	t.defaults.Set("tools", nil)
	t.defaults.Set("documents", nil)
	t.defaults.Set("add_generation_prompt", false)
	return t, nil
}

// With returns a template that also has the variables of a JSON object. They are trusted to spell special tokens.
func (t *Template) With(object []byte) (*Template, error) {
	other := &Template{source: t.source, parsed: t.parsed}
	other.defaults.Update(&t.defaults)
	return other, update(&other.defaults, object, jinja.Own)
}

// update takes null for an empty object.
func update(variables *jinja.Dict, object []byte, text func(string) jinja.Text) error {
	v, err := jinja.FromJSON(object, text)
	if d, ok := v.(*jinja.Dict); ok {
		variables.Update(d)
	} else if err == nil && v != nil {
		err = errors.New("they are not a JSON object")
	}
	return errors.WithMessage(err, "the chat template's variables cannot be read")
}

// Render fails with an [Invalid], [ErrTooLong], the context's error, or else a fault of the template.
func (t *Template) Render(ctx context.Context, c Conversation) (Prompt, error) {
	variables, err := t.variables(c)
	if err != nil {
		return Prompt{}, err
	}
	text, err := t.parsed.Render(ctx, variables)
	var refusal jinja.Refusal
	switch {
	case ctx.Err() != nil:
		return Prompt{}, errors.WithStack(ctx.Err())
	case errors.As(err, &refusal):
		return Prompt{}, invalid("the chat template refuses the messages: %s", refusal)
	case err != nil:
		return Prompt{}, errors.WithMessage(err, "the checkpoint's chat template failed")
	}
	p := Prompt{Text: text.String()}
	if c.Continue {
		if p.Text, err = beforeTag(p.Text, c.Messages[len(c.Messages)-1].Content); err != nil {
			return Prompt{}, err
		}
	}
	for start, end := range text.Quoted() {
		if start < len(p.Text) {
			p.Quoted = append(p.Quoted, tokenize.Span{Start: start, End: min(end, len(p.Text))})
		}
	}
	return p, nil
}

// continueTag follows the content that is to be continued. Some templates look for it, so it is transformers' own.
const continueTag = "CONTINUE_FINAL_MESSAGE_TAG "

// beforeTag drops the content's last white space if the template trims messages.
func beforeTag(text, content string) (string, error) {
	at := strings.LastIndex(text, strings.TrimSpace(continueTag))
	switch {
	case at < 0 || !strings.Contains(text, strings.TrimSpace(content)):
		return "", invalid("the chat template leaves out or changes the last message, so it cannot be continued; change it, or do not continue it")
	case strings.HasPrefix(text[at:], continueTag):
		return text[:at], nil
	}
	return strings.TrimRightFunc(text[:at], unicode.IsSpace), nil
}

func (t *Template) variables(c Conversation) (*jinja.Dict, error) {
	data, err := json.Marshal(c.Variables)
	if err != nil {
		return nil, invalid("the chat template's variables are not JSON: %v", err)
	}
	if c.tooLong(len(data)) {
		return nil, tooLong()
	}
	messages, err := c.messages()
	if err != nil {
		return nil, err
	}
	variables := &jinja.Dict{}
	variables.Update(&t.defaults)
	if err := update(variables, data, jinja.Quote); err != nil {
		return nil, invalid("%v", err)
	}
	variables.Set("messages", messages)
	return variables, nil
}

func (c Conversation) tooLong(variableBytes int) bool {
	bytes := variableBytes
	for _, m := range c.Messages {
		bytes += len(m.Role) + len(m.Content) + len(m.CallID)
		for _, call := range m.Calls {
			bytes += len(call.ID) + len(call.Name) + len(call.Arguments)
		}
		for _, part := range m.written {
			bytes += len(part.String())
		}
	}
	return c.MaxTokens > 0 && (len(c.Messages) > c.MaxTokens || bytes > spareBytes+c.MaxTokens*bytesPerToken)
}
