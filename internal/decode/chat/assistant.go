package chat

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/ndtorch/ndtorch/internal/decode/chat/calls"
)

// Assistant lays out conversations for a model to answer, with tools whether or not its template knows of them.
// It is safe to share.
type Assistant struct {
	plain, forTools voice
	thought         Thought
}

// resultMarkers enclose a tool's result in Qwen's templates and their like. Their tokenizers do not call them special.
var resultMarkers = []string{"<tool_response>", "</tool_response>"}

// A voice is a template and its habits, which are learnt when a conversation first needs them.
type voice struct {
	*Template
	habits func() habits
}

// Thought is the pair of markers between which a model thinks before it answers.
type Thought struct{ Open, Close string }

var thoughts = []Thought{{"<think>", "</think>"}, {"[THINK]", "[/THINK]"}}

// NewAssistant takes a checkpoint's template, and the one that it has for tools, which may be the same.
// isToken reports whether the vocabulary has a token of some spelling.
func NewAssistant(plain, forTools *Template, isToken func(string) bool) *Assistant {
	voiceOf := func(t *Template) voice {
		return voice{t, sync.OnceValue(func() habits { return learnHabits(t, isToken) })}
	}
	a := &Assistant{plain: voiceOf(plain), forTools: voiceOf(forTools)}
	for _, t := range thoughts {
		if strings.Contains(plain.source, t.Open) || strings.Contains(plain.source, t.Close) || isToken(t.Open) && isToken(t.Close) {
			a.thought = t
			break
		}
	}
	return a
}

// Thinks reports whether the model has markers for a thought.
func (a *Assistant) Thinks() bool { return a.thought != Thought{} }

// Question is a conversation that awaits an answer.
type Question struct {
	Conversation
	Tools []calls.Tool
	// MustCall means that the answer will be held to a call from its start.
	MustCall bool
}

// Turn is a question laid out, and how its answer is to be read.
type Turn struct {
	Prompt
	// Format is that of the answer's calls. It is nil if the conversation has nothing to do with tools.
	Format *calls.Format
	// Thought is zero if the answer can have none. With Thinking, the prompt has opened it.
	Thought  Thought
	Thinking bool
	// Start is what the prompt has of the answer's text.
	Start string
}

// LayOut fails as [Template.Render] does.
func (a *Assistant) LayOut(ctx context.Context, q Question) (turn Turn, err error) {
	variables := map[string]any{"add_generation_prompt": !q.Continue}
	for _, name := range []string{"messages", "tools", "add_generation_prompt"} {
		if _, ok := q.Variables[name]; ok {
			return turn, invalid("the template's variable %s comes from the request's other fields; leave it out", name)
		}
	}
	maps.Copy(variables, q.Variables)
	q.Variables = variables

	switch {
	case len(q.Tools) > 0:
		turn, err = a.forTools.withTools(ctx, q)
		if err != nil && a.forTools.Template != a.plain.Template { // Some fail on a schema that they did not foresee.
			turn, err = a.plain.withTools(ctx, q)
		}
	case slices.ContainsFunc(q.Messages, a.needsTools):
		turn, err = a.plain.withTools(ctx, q)
	default:
		turn.Prompt, err = a.plain.Render(ctx, q.Conversation)
	}
	if err != nil {
		return Turn{}, err
	}
	if turn.Format != nil {
		turn.Markers = slices.Concat(turn.Format.Markers, resultMarkers, []string{a.thought.Open, a.thought.Close})
	}
	turn.Thought = a.thought
	if q.Continue {
		turn.Start = q.Messages[len(q.Messages)-1].Content
	}
	turn.findThought()
	return turn, nil
}

func (a *Assistant) needsTools(m Message) bool {
	return len(m.Calls) > 0 || m.CallID != "" || m.Role == "tool" && !a.plain.habits().results
}

// findThought sees whether the prompt has opened the thought, or has gone past it.
func (t *Turn) findThought() {
	if t.Thought.Open == "" {
		return
	}
	end := t.Text // what the template wrote after the last message
	if len(t.Quoted) > 0 {
		end = end[t.Quoted[len(t.Quoted)-1].End:]
	}
	end = strings.TrimSpace(end)
	_, afterThought, closed := strings.Cut(t.Start, t.Thought.Close)
	switch {
	case closed:
		t.Thought, t.Start = Thought{}, strings.TrimLeftFunc(afterThought, unicode.IsSpace)
	case strings.HasPrefix(strings.TrimSpace(t.Start), t.Thought.Open), t.Start == "" && strings.HasSuffix(end, t.Thought.Open):
		t.Thinking, t.Start = true, ""
	case t.Start != "" || strings.HasSuffix(end, t.Thought.Close):
		t.Thought = Thought{}
	}
}

func (v voice) withTools(ctx context.Context, q Question) (Turn, error) {
	if q.tooLong(0) {
		return Turn{}, tooLong()
	}
	messages, err := matchResults(q.Messages)
	if err != nil {
		return Turn{}, err
	}
	h := v.habits()
	if h.format == nil && (!q.MustCall || h.tools == "") {
		// We could not read the calls that the template teaches, so we teach ours.
		h = habits{system: h.system}
	}
	q.Messages, q.argumentsAsText = h.retell(messages), h.argumentsAsText
	turn := Turn{Format: h.callFormat()}
	if len(q.Tools) > 0 && h.tools != "" {
		without, _ := v.Render(ctx, q.Conversation) // It is empty if the template needs tools.
		q.Variables = maps.Clone(q.Variables)
		q.Variables[h.tools] = declare(q.Tools)
		turn.Prompt, err = v.Render(ctx, q.Conversation)
		// Some show them only beside certain messages. The messages may have the name too.
		if name := q.Tools[0].Name; err != nil || strings.Count(turn.Text, name) > strings.Count(without.Text, name) {
			return turn, err
		}
	}
	if len(q.Tools) > 0 {
		q.Messages = h.instruct(q.Messages, q.Tools)
	}
	turn.Prompt, err = v.Render(ctx, q.Conversation)
	return turn, err
}

func (h habits) callFormat() *calls.Format { return cmp.Or(h.format, calls.SmolLM2) }
