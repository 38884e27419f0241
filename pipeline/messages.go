package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/decode/chat"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
)

// The tasks that a template is told of, which are also the roles in a pair.
const noTask, queryTask, documentTask = "", "query", "document"

// lightChat is the most bytes that are laid out without waiting for a turn at the gate.
const lightChat = 128 << 10

// messenger gives a reader its texts as messages in the checkpoint's chat template, as sentence-transformers does.
type messenger struct {
	tokenizer      *tokenize.Tokenizer
	limit          int
	templates      map[string]*chat.Template // by task
	inParts        bool
	restoresSuffix bool
}

// openMessenger returns nil if the model reads plain text.
func openMessenger(c *network.Checkpoint, tokenizer *tokenize.Tokenizer, limit int) (*messenger, error) {
	settings := c.Sentence.Transformer.Messages
	if settings == nil {
		return nil, nil
	}
	all, err := tokenizer.ChatTemplates()
	source, found := all.Sources[tokenize.DefaultTemplate]
	switch {
	case all.OfProcessor && slices.ContainsFunc([]string{checkpoint.ProcessorFile, checkpoint.PreprocessorFile}, c.TokenizerFolder.Has):
		return nil, errors.Errorf("the chat template belongs to a processor, which ndtorch does not implement; save it as %s", checkpoint.TemplateFile)
	case !settings.Required && (all.OfProcessor || err == nil && len(all.Sources) == 0):
		return nil, nil
	case err != nil:
		return nil, err
	case !found:
		return nil, errors.Errorf("the model reads messages, and has no default chat template; save it as %s", checkpoint.TemplateFile)
	}
	m := &messenger{tokenizer: tokenizer, limit: limit, templates: map[string]*chat.Template{}, restoresSuffix: settings.RestoresSuffix}
	m.inParts = settings.Format != "flat"
	if settings.Format == "auto" {
		m.inParts = takesParts(all, c.Config)
	}
	parsed, err := chat.Parse(source, tokenizer.Named)
	if err != nil {
		return nil, err
	}
	for _, task := range []string{noTask, queryTask, documentTask} {
		if m.templates[task], err = forTask(parsed, task, settings.Variables); err != nil {
			return nil, err
		}
	}
	if c.Head == family.SequenceClassification || c.Head == family.CausalLM {
		return m, m.checkPairs()
	}
	return m, nil
}

func forTask(t *chat.Template, task string, variables []byte) (_ *chat.Template, err error) {
	if task != noTask {
		if t, err = t.With(fmt.Appendf(nil, `{"task": %q}`, task)); err != nil {
			return nil, err
		}
	}
	return t.With(variables)
}

// takesParts is sentence-transformers' guess of whether a template wants each content as a list of parts.
func takesParts(all tokenize.ChatTemplates, config *checkpoint.Config) bool {
	if config != nil && slices.Contains([]string{"apertus", "deepseek_v3", "gpt_oss", "minicpm3", "seed_oss"}, config.ModelType) {
		return false
	}
	return all.Listed || slices.ContainsFunc([]string{"content[0]", ".type", "'type'", `"type"`, "message.content["}, func(sign string) bool {
		return strings.Contains(all.Sources[tokenize.DefaultTemplate], sign)
	})
}

const savePairTemplate = "save one as " + checkpoint.TemplateFile + ` that writes the messages with the roles "query" and "document"`

// checkPairs refuses a template that would score a pair without reading both of its texts. Most that were written for chat would.
func (m *messenger) checkPairs() error {
	const advice = "the chat template cannot carry a pair of texts; " + savePairTemplate
	pairs := m.start(context.Background(), noTask, "", queryTask, documentTask)
	var rendered []string
	for _, texts := range [][]string{{"one", "two"}, {"three", "two"}, {"one", "four"}} {
		prompt, err := pairs.render(texts)
		if err != nil {
			return errors.WithMessage(err, advice)
		}
		rendered = append(rendered, prompt.Text)
	}
	if slices.Contains(rendered[1:], rendered[0]) {
		return errors.New(advice)
	}
	return nil
}

func (m *messenger) texts(ctx context.Context, task, prompt string, texts []string) job {
	c := m.start(ctx, task, prompt, "user")
	return job{count: len(texts), encode: func(i int) (tokenize.Encoding, error) { return c.encode(texts[i]) }}
}

func (m *messenger) pairs(ctx context.Context, prompt, query string, documents []string) job {
	c := m.start(ctx, noTask, prompt, queryTask, documentTask)
	return job{count: len(documents), encode: func(i int) (tokenize.Encoding, error) { return c.encode(query, documents[i]) }}
}

// conversations lays out the inputs of one call. It is safe to share.
type conversations struct {
	*messenger
	ctx      context.Context
	template *chat.Template
	prompt   string
	roles    []string // one for each text of an input
	suffix   func() ([]int, error)
}

func (m *messenger) start(ctx context.Context, task, prompt string, roles ...string) *conversations {
	c := &conversations{messenger: m, ctx: ctx, template: m.templates[task], prompt: prompt, roles: roles}
	c.suffix = sync.OnceValues(c.findSuffix)
	return c
}

// encode tokenizes an input, and cuts it to the limit.
func (c *conversations) encode(texts ...string) (tokenize.Encoding, error) {
	e, err := c.tokens(texts, &c.limit)
	if err != nil || len(e.IDs) < c.limit || !c.restoresSuffix {
		return e, err
	}
	suffix, err := c.suffix()
	kept := min(len(suffix), len(e.IDs))
	copy(e.IDs[len(e.IDs)-kept:], suffix[len(suffix)-kept:])
	return e, err
}

// findSuffix returns the tokens with which the template ends, whatever the texts are.
func (c *conversations) findSuffix() ([]int, error) {
	var samples [2][]int
	for i, filler := range []string{"0", "1 2 3 4"} { // sentence-transformers' own, since a token can span a text's end
		e, err := c.tokens(slices.Repeat([]string{filler}, len(c.roles)), nil)
		if errors.As(err, new(chat.Invalid)) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		samples[i] = e.IDs
	}
	a, b := samples[0], samples[1]
	for shared := range min(len(a), len(b)) {
		if a[len(a)-1-shared] != b[len(b)-1-shared] {
			return a[len(a)-shared:], nil
		}
	}
	return nil, nil
}

func (c *conversations) tokens(texts []string, limit *int) (tokenize.Encoding, error) {
	prompt, err := c.render(texts)
	if err != nil {
		return tokenize.Encoding{}, err
	}
	options := prompt.Options()
	options.MaxTokens, options.Turn = limit, turn(c.ctx)
	return c.tokenizer.Encode(prompt.Text, options)
}

func (c *conversations) render(texts []string) (chat.Prompt, error) {
	conversation, bytes := chat.Conversation{InParts: c.inParts}, 0
	if c.prompt != "" {
		conversation.Messages = []chat.Message{{Role: "system", Content: c.prompt, Trusted: true}}
	}
	for i, text := range texts {
		conversation.Messages = append(conversation.Messages, chat.Message{Role: c.roles[i], Content: text})
		bytes += len(text)
	}
	if bytes > lightChat {
		done, err := turn(c.ctx)()
		if err != nil {
			return chat.Prompt{}, err
		}
		defer done()
	}
	return c.template.Render(c.ctx, conversation)
}
