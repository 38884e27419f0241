package generate

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/tokenizer"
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
func (c tokenizerConfig) namedTokens() map[string]any {
	named := map[string]any{}
	extra, _ := c["extra_special_tokens"].(map[string]any)
	for _, keys := range []map[string]any{c, extra} {
		for key, token := range keys {
			if flagged, ok := token.(map[string]any); ok {
				token = flagged["content"]
			}
			if _, ok := token.(string); ok && strings.HasSuffix(key, "_token") {
				named[key] = token
			}
		}
	}
	return named
}

// chatTemplate lays out a conversation as apply_chat_template does.
type chatTemplate struct {
	parsed    *chat.Template
	variables map[string]any
	spellings spellings
}

const promptInstead = "lay the conversation out yourself, and give it as Prompt"

func loadChatTemplate(dir string, config tokenizerConfig, special map[string]int) (*chatTemplate, error) {
	source, err := templateSource(dir, config)
	if err != nil {
		return nil, err
	}
	parsed, err := chat.Parse(source)
	if err != nil {
		return nil, errors.Errorf("the checkpoint's chat template cannot be read: %v; %s", err, promptInstead)
	}
	variables := config.namedTokens()
	maps.Copy(variables, map[string]any{"add_generation_prompt": true, "tools": nil, "documents": nil})
	return &chatTemplate{parsed, variables, newSpellings(special)}, nil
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

// Messages of more bytes than these allow are too long without being laid out.
const spareBytes, bytesPerToken = 64 << 10, 64

// render returns the prompt, and the spans where the messages spell special tokens.
func (t *chatTemplate) render(ctx context.Context, messages []Message, limit int) (string, []tokenizer.Span, error) {
	var list []any
	left := spareBytes + limit*bytesPerToken
	for i, m := range messages {
		switch left -= len(m.Role) + len(m.Content); {
		case left < 0 || i >= limit:
			return "", nil, tooLong(limit)
		case m.Role == "":
			return "", nil, faultf(ErrInvalidRequest, `message %d has no role; give it "system", "user" or "assistant"`, i)
		case !utf8.ValidString(m.Role) || !utf8.ValidString(m.Content):
			return "", nil, faultf(ErrInvalidRequest, "message %d is not valid UTF-8; convert it, or mend it with strings.ToValidUTF8", i)
		}
		list = append(list, map[string]any{"role": t.spellings.mark(m.Role, false), "content": t.spellings.mark(m.Content, true)})
	}
	variables := maps.Clone(t.variables)
	variables["messages"] = list
	marked, err := t.parsed.Render(ctx, variables)
	if refusal := chat.Refusal(""); errors.As(err, &refusal) {
		reason, _ := unmark(string(refusal))
		return "", nil, faultf(ErrInvalidRequest, "the chat template refuses the messages: %s", reason)
	} else if ctx.Err() != nil {
		return "", nil, errors.WithStack(ctx.Err())
	} else if err != nil {
		return "", nil, errors.Errorf("the checkpoint's chat template failed: %v; %s", err, promptInstead)
	}
	text, spans := unmark(marked)
	return text, spans, nil
}
