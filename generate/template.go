package generate

import (
	"context"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/chat"
)

func loadChatTemplate(tokenizer *tokenize.Tokenizer) (*chat.Template, error) {
	source, err := templateSource(tokenizer)
	if err != nil {
		return nil, err
	}
	t, err := chat.Parse(source, tokenizer.Named)
	if err != nil {
		return nil, templateFault(err)
	}
	return t, nil
}

func templateSource(t *tokenize.Tokenizer) (string, error) {
	all, err := t.ChatTemplates()
	if source, ok := all.Sources[tokenize.DefaultTemplate]; ok || err != nil {
		return source, err
	} else if len(all.Sources) > 0 {
		return "", faultf(ErrNoChatTemplate, `none of the checkpoint's chat templates is named "default"; save one as chat_template.jinja`)
	}
	return "", faultf(ErrNoChatTemplate, "the checkpoint has no chat template; use one that was tuned for chat, or give a prompt to continue")
}

// layOut renders a conversation, with the start of the answer after it.
func layOut(ctx context.Context, t *chat.Template, messages []Message, limit int) (chat.Prompt, error) {
	c := chat.Conversation{Variables: map[string]any{"add_generation_prompt": true}, MaxTokens: limit}
	for _, m := range messages {
		c.Messages = append(c.Messages, chat.Message{Role: m.Role, Content: m.Content})
	}
	prompt, err := t.Render(ctx, c)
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
