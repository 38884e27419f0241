package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/generate"
)

// conversation prints a model's answers, and keeps as many turns as its context holds.
type conversation struct {
	generator   *generate.Generator
	request     generate.Request
	system      string
	raw         bool
	bursts      bool // Tokens may come long after they were computed, as those of a beam search do.
	out, status io.Writer

	turns   []generate.Message // each question and its answer
	crowded bool               // the turns leave too little room for another
}

// answer leaves the conversation as it was if no answer begins.
func (c *conversation) answer(ctx context.Context, text string) error {
	kept, question := c.turns, generate.Message{Role: "user", Content: text}
	for shorten := c.crowded; ; shorten = true {
		if shorten {
			// Forgetting makes the model read the rest again, so it is done seldom: the older half at once.
			kept = kept[len(kept)-len(kept)/4*2:]
		}
		reply, err := c.stream(ctx, c.requestFor(append(slices.Clip(kept), question)))
		switch {
		case errors.Is(err, generate.ErrTooLong) && len(kept) > 0:
			continue
		case errors.Is(err, generate.ErrNoChatTemplate) && len(kept) > 0: // An encoder-decoder takes each message alone.
			kept, c.turns = nil, nil
			continue
		case errors.Is(err, generate.ErrNoChatTemplate):
			return errors.New("this model has no chat template; use one that was tuned for chat, or add --raw to have it continue your text")
		case !c.raw && (err == nil || reply != ""):
			if len(kept) < len(c.turns) {
				fmt.Fprintf(c.status, "[to fit the context, %d of %d earlier turns are forgotten]\n", (len(c.turns)-len(kept))/2, len(c.turns)/2)
			}
			c.turns = append(kept, question, generate.Message{Role: "assistant", Content: reply})
		}
		if err != nil {
			return printableError{err}
		}
		return nil
	}
}

func (c *conversation) requestFor(messages []generate.Message) generate.Request {
	r := c.request
	switch {
	case c.raw:
		r.Prompt = messages[0].Content
	case c.system != "":
		r.Messages = slices.Insert(messages, 0, generate.Message{Role: "system", Content: c.system})
	default:
		r.Messages = messages
	}
	return r
}

// stream prints an answer and its speed. It returns as much of the text as it printed.
func (c *conversation) stream(ctx context.Context, r generate.Request) (string, error) {
	var reply strings.Builder
	start, first, firstTokens, thinking := time.Now(), time.Time{}, 0, false
	for chunk, err := range c.generator.Stream(ctx, r) {
		if err != nil {
			if !first.IsZero() {
				fmt.Fprintln(c.out)
			}
			return reply.String(), err
		}
		if first.IsZero() {
			first, firstTokens = time.Now(), len(chunk.Tokens)
		}
		reply.WriteString(chunk.Text)
		thinking = c.showThought(chunk, thinking)
		if chunk.Result != nil {
			chunk.Text += "\n"
		}
		if isTerminal(c.out) {
			chunk.Text = escapeControls(chunk.Text)
		}
		if _, err := io.WriteString(c.out, chunk.Text); err != nil {
			return reply.String(), errors.WithStack(err)
		}
		if result := chunk.Result; result != nil {
			n := len(result.Tokens)
			rate := float64(n) / time.Since(start).Seconds()
			if n > firstTokens && !c.bursts {
				rate = float64(n-firstTokens) / time.Since(first).Seconds()
			}
			fmt.Fprintf(c.status, "[%d tokens, %.1f tokens/s%s; a prompt of %d, with %d cached, in %.2f s]\n", n, rate,
				map[generate.Reason]string{generate.ReasonLength: ", cut short"}[result.Reason], result.PromptTokens, result.CachedTokens, first.Sub(start).Seconds())
			c.crowded = result.PromptTokens+n > c.generator.ContextLength()*3/4
			if r.Schema != nil && result.Reason == generate.ReasonLength {
				return "", cutShort{task.CutShort(*result)}
			}
		}
	}
	return reply.String(), nil
}

// cutShort is an answer that does not fit its schema. A chat on a terminal goes on after one.
type cutShort struct{ error }

// showThought prints a chunk's reasoning apart from the answer. It reports whether the thought goes on.
func (c *conversation) showThought(chunk generate.Chunk, thinking bool) bool {
	fmt.Fprint(c.status, escapeControls(chunk.Reasoning))
	thinking = thinking || chunk.Reasoning != ""
	if thinking && (chunk.Text != "" || chunk.Result != nil) {
		fmt.Fprint(c.status, "\n\n")
		return false
	}
	return thinking
}

// escapeControls spells out the characters that a terminal could take for commands.
func escapeControls(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
