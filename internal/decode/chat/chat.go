// Package chat lays a conversation out with a checkpoint's chat template, as apply_chat_template does in transformers.
//
// Unlike there, a special token's spelling in a message or in a conversation's variables stays text.
package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/chat/jinja"
)

// Template is safe to share.
type Template struct {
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
}

// Message is one turn of a conversation.
type Message struct {
	Role, Content string
	// Trusted lets the content spell special tokens, as a prompt from the checkpoint may.
	Trusted bool
}

// Prompt is a conversation laid out.
type Prompt struct {
	Text string
	// Quoted has the parts of Text that came from the conversation.
	Quoted []tokenize.Span
}

// Options are those with which to encode the text.
func (p Prompt) Options() tokenize.Options {
	return tokenize.Options{NoSpecial: true, TextSpans: p.Quoted}
}

// Invalid is an error that is the conversation's fault, and not the template's.
type Invalid string

func (i Invalid) Error() string { return string(i) }

func invalid(format string, args ...any) error {
	return errors.WithStack(Invalid(fmt.Sprintf(format, args...)))
}

// ErrTooLong is a conversation that cannot fit its MaxTokens.
var ErrTooLong = errors.New("the conversation is too long")

// A conversation of more bytes than these allow is too long without being laid out.
const spareBytes, bytesPerToken = 64 << 10, 64

// Parse takes a template's source, and the spellings of bos_token, eos_token and the other named tokens.
func Parse(source string, tokens map[string]string) (*Template, error) {
	parsed, err := jinja.Parse(source)
	if err != nil {
		return nil, errors.WithMessage(err, "the checkpoint's chat template cannot be read")
	}
	t := &Template{parsed: parsed}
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
	other := &Template{parsed: t.parsed}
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
	for start, end := range text.Quoted() {
		p.Quoted = append(p.Quoted, tokenize.Span{Start: start, End: end})
	}
	return p, nil
}

func (t *Template) variables(c Conversation) (*jinja.Dict, error) {
	data, err := json.Marshal(c.Variables)
	if err != nil {
		return nil, invalid("the chat template's variables are not JSON: %v", err)
	}
	if c.tooLong(len(data)) {
		return nil, errors.WithStack(ErrTooLong)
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
		bytes += len(m.Role) + len(m.Content)
	}
	return c.MaxTokens > 0 && (len(c.Messages) > c.MaxTokens || bytes > spareBytes+c.MaxTokens*bytesPerToken)
}

func (c Conversation) messages() (jinja.Value, error) {
	list := make([]jinja.Value, len(c.Messages))
	for i, m := range c.Messages {
		switch {
		case m.Role == "":
			return nil, invalid(`message %d has no role; give it "system", "user" or "assistant"`, i)
		case !utf8.ValidString(m.Role) || !utf8.ValidString(m.Content):
			return nil, invalid("message %d is not valid UTF-8; convert it, or mend it with strings.ToValidUTF8", i)
		}
		message := &jinja.Dict{}
		message.Set("role", role(m.Role))
		message.Set("content", c.content(m))
		list[i] = message
	}
	return jinja.List(list...), nil
}

var plainWord = regexp.MustCompile(`^[[:alpha:]][\w-]*$`)

// role leaves a plain word unquoted, since templates make special tokens of it, as in '<|' + role + '|>'.
func role(name string) jinja.Text {
	if plainWord.MatchString(name) {
		return jinja.Own(name)
	}
	return jinja.Quote(name)
}

func (c Conversation) content(m Message) jinja.Value {
	text := jinja.Own(m.Content)
	if !m.Trusted {
		text = jinja.Quote(m.Content)
	}
	if !c.InParts {
		return text
	}
	part := &jinja.Dict{}
	part.Set("type", jinja.Own("text"))
	part.Set("text", text)
	return jinja.List(part)
}
