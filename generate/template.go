package generate

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
)

// tokenizerConfig is the keys of tokenizer_config.json.
type tokenizerConfig map[string]any

func readTokenizerConfig(dir string) (tokenizerConfig, error) {
	var config tokenizerConfig
	err := readJSON(dir, "tokenizer_config.json", &config)
	// transformers reads the older file only where the newer key is absent.
	if err == nil && config["added_tokens_decoder"] == nil {
		err = readJSON(dir, "special_tokens_map.json", &config)
	}
	return config, err
}

// namedTokens returns the spellings of bos_token, eos_token and so on.
func (c tokenizerConfig) namedTokens() map[string]string {
	named := map[string]string{}
	extra, _ := c["extra_special_tokens"].(map[string]any)
	for _, keys := range []map[string]any{c, extra} {
		for key, token := range keys {
			if flagged, ok := token.(map[string]any); ok {
				token = flagged["content"]
			}
			if spelling, ok := token.(string); ok && strings.HasSuffix(key, "_token") {
				named[key] = spelling
			}
		}
	}
	return named
}

func loadChatTemplate(dir string, config tokenizerConfig) (*chat.Template, error) {
	source, err := templateSource(dir, config)
	if err != nil {
		return nil, err
	}
	t, err := chat.Parse(source, config.namedTokens())
	if err != nil {
		return nil, templateFault(err)
	}
	return t, nil
}

func templateSource(dir string, config tokenizerConfig) (string, error) {
	if source, err := os.ReadFile(filepath.Join(dir, "chat_template.jinja")); !errors.Is(err, fs.ErrNotExist) {
		return string(source), errors.WithStack(err)
	}
	// chat_template.json belongs to a processor, so the tokenizer's own template comes first.
	if config["chat_template"] == nil {
		config = nil
		if err := readJSON(dir, "chat_template.json", &config); err != nil {
			return "", err
		}
	}
	source := config["chat_template"]
	list, _ := source.([]any)
	for _, item := range list {
		if named, _ := item.(map[string]any); named["name"] == "default" {
			source = named["template"]
		}
	}
	if text, _ := source.(string); text != "" {
		return text, nil
	} else if len(list) > 0 {
		return "", faultf(ErrNoChatTemplate, `none of the checkpoint's chat templates is named "default"; save one as chat_template.jinja`)
	}
	return "", faultf(ErrNoChatTemplate, "the checkpoint has no chat template; use one that was tuned for chat, or give a prompt to continue")
}

// layOut renders a conversation, with the start of the answer after it.
func layOut(ctx context.Context, t *chat.Template, messages []Message, limit int) (chat.Prompt, error) {
	c := chat.Conversation{Variables: map[string]any{"add_generation_prompt": true}, MaxTokens: limit}
	for _, m := range messages {
		c.Messages = append(c.Messages, chat.Message(m))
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
