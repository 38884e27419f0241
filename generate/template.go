package generate

import (
	"context"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
)

// toolTemplate names the template that transformers takes in place of the default one when there are tools.
const toolTemplate = "tool_use"

func loadAssistant(tokenizer *tokenize.Tokenizer) (*chat.Assistant, error) {
	all, err := tokenizer.ChatTemplates()
	source, ok := all.Sources[tokenize.DefaultTemplate]
	switch {
	case err != nil:
		return nil, err
	case len(all.Sources) == 0:
		return nil, faultf(ErrNoChatTemplate, "the checkpoint has no chat template; use one that was tuned for chat, or give a prompt to continue")
	case !ok:
		return nil, faultf(ErrNoChatTemplate, `none of the checkpoint's chat templates is named "default"; save one as chat_template.jinja`)
	}
	plain, err := chat.Parse(source, tokenizer.Named)
	if err != nil {
		return nil, templateFault(err)
	}
	forTools := plain
	if source, ok := all.Sources[toolTemplate]; ok {
		if t, err := chat.Parse(source, tokenizer.Named); err == nil { // The default one serves for tools too.
			forTools = t
		}
	}
	return chat.NewAssistant(plain, forTools, func(spelling string) bool {
		_, ok := tokenizer.ID(spelling)
		return ok
	}), nil
}

// checkChat finds the faults in what is only for the chat template.
func (r Request) checkChat() error {
	if len(r.Messages) == 0 {
		if len(r.TemplateArgs) > 0 || r.Continue || len(r.Tools) > 0 {
			return faultf(ErrInvalidRequest, "TemplateArgs, Continue and Tools need Messages; give the prompt as a message")
		}
		return nil
	}
	if last := r.Messages[len(r.Messages)-1]; r.Continue && (last.Role != "assistant" || len(last.ToolCalls) > 0) {
		return faultf(ErrInvalidRequest, `with Continue, the last message is the start of the answer; give it the role "assistant", and no calls`)
	}
	return nil
}

// layOut renders a request's conversation, with the start of the answer after it.
func layOut(ctx context.Context, a *chat.Assistant, r Request, limit int) (chat.Turn, error) {
	q := chat.Question{Tools: r.shownTools(), MustCall: r.mustCall()}
	q.Variables, q.MaxTokens, q.Continue = r.TemplateArgs, limit, r.Continue
	for _, m := range r.Messages {
		message := chat.Message{Role: m.Role, Content: m.Content, CallID: m.ToolCallID}
		for _, call := range m.ToolCalls {
			message.Calls = append(message.Calls, calls.Call(call))
		}
		q.Messages = append(q.Messages, message)
	}
	prompt, err := a.LayOut(ctx, q)
	switch {
	case err == nil || ctx.Err() != nil:
		return prompt, err
	case errors.Is(err, chat.ErrTooLong):
		return prompt, tooLong(limit)
	case errors.As(err, new(chat.Invalid)):
		return prompt, faultf(ErrInvalidRequest, "%v", err)
	}
	return prompt, templateFault(err)
}

func templateFault(err error) error {
	return errors.Errorf("%v; lay the conversation out yourself, and give it as Prompt", err)
}

// Reasons reports whether the model has markers for thoughts, so that an answer to Messages may have Reasoning.
func (g *Generator) Reasons() bool {
	return g.valid() && g.vocabulary.assistant != nil && g.vocabulary.assistant.Thinks()
}

// mostCounted is more tokens than any model's context holds.
const mostCounted = 1 << 24

// CountTokens returns the length of a request's prompt, as [Result.PromptTokens] would give it, without running the network.
// It also counts a prompt that is too long for the context, up to 16 million tokens.
func (g *Generator) CountTokens(r Request) (_ int, err error) {
	defer func() { err = errors.WithMessage(err, "generate") }()
	if !g.valid() {
		return 0, errors.WithStack(errNoGenerator)
	}
	if err := r.check(); err != nil {
		return 0, err
	}
	tokens, _, err := g.vocabulary.prompt(context.Background(), r, mostCounted)
	if err != nil {
		return 0, err
	}
	return len(tokens), nil
}
