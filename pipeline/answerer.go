package pipeline

import (
	"context"
	"sync"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// The sizes, in tokens, with which these models are trained and which transformers 4 used.
const answerWindow, answerOverlap, longestAnswer = 384, 128, 15

// Answer is the part of a text that answers a question.
type Answer struct {
	Text  string // the part of the input that Span covers
	Span  tokenizer.Span
	Score float32 // the probability of its first token, times that of its last
}

// Answerer finds the answers to questions in texts, as pipeline("question-answering") did in transformers 4.
type Answerer struct {
	reader  reader
	mayLack bool // A text may have no answer.
	room    int  // for the tokens of a question and a window of a text
	summary int  // the id of the token that stands for no answer, or -1
}

// WithEmptyAnswers lets an [Answerer] find that a text has no answer, for a model that was trained to, as on SQuAD 2.
// The answer is then empty, and its score is the probability of that.
func WithEmptyAnswers() Option {
	return only([]string{"Answerer"}, "WithEmptyAnswers", func(s *settings) { s.emptyAnswers = true })
}

// LoadAnswerer reads a checkpoint for extractive question answering. Close the answerer when done.
func LoadAnswerer(dir string, options ...Option) (*Answerer, error) {
	task := network.Task{Graph: family.Text, Head: family.QuestionAnswering}
	return load(dir, options, task, func(c *network.Checkpoint, s *settings) (_ *Answerer, err error) {
		a := &Answerer{mayLack: s.emptyAnswers, summary: -1}
		if a.reader, err = newReader(c, s); err != nil {
			return nil, err
		}
		if s.maxTokens == nil {
			a.reader.limit = min(a.reader.limit, answerWindow)
		}
		if id, ok := a.reader.tokenizer.ID(a.reader.tokenizer.Named["cls_token"]); ok {
			a.summary = id
		}
		if a.room, err = a.reader.tokenizer.PairRoom(a.reader.limit); err != nil {
			_ = a.Close()
			return nil, err
		}
		return a, nil
	})
}

// Answer returns each text's likeliest answer, of up to 15 tokens. A text with no words has the zero Answer.
//
// No text is cut: a long one is read in windows that overlap. One of more than 2 MiB is an error that matches
// [ErrTooLong]. A question is cut to half of a window, and each of its texts then counts as cut.
func (a *Answerer) Answer(ctx context.Context, question string, texts []string) ([]Answer, error) {
	a = orZero(a)
	// The question is read once, and only if the call is admitted.
	readQuestion := sync.OnceValues(func() (tokenize.Part, error) { return a.reader.part(ctx, "the question", question, a.room/2) })
	answers := make([]Answer, len(texts))
	err := a.reader.eachText(ctx, len(texts), func(i int, add func(input, int) error, cut func(int) error) error {
		question, err := readQuestion()
		switch {
		case err != nil:
			return err
		case question.Truncated() && cut(i) != nil:
			return errors.Wrapf(ErrTooLong, "the question has more than %d tokens", question.Len())
		}
		return errors.WithMessagef(a.answer(ctx, question, texts[i], &answers[i], add), "text %d", i)
	})
	if err != nil {
		return nil, err
	}
	return answers, nil
}

// Stats returns the figures now. It works after Close too.
func (a *Answerer) Stats() Stats { return orZero(a).reader.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (a *Answerer) Close() error { return orZero(a).reader.close() }

// answer adds a text's windows. The last of them to be done sets its answer.
func (a *Answerer) answer(ctx context.Context, question tokenize.Part, text string, answer *Answer, add func(input, int) error) error {
	release, err := holdWhole(ctx, text)
	if err != nil {
		return err
	}
	defer release()
	tokens, err := a.reader.tokenizer.Part("the text", text, tokenize.Options{Turn: turn(ctx)})
	if err != nil || tokens.Len() == 0 {
		return err
	}
	size := a.room - question.Len()
	step := size - min(answerOverlap, a.reader.limit/2, size*2/3)
	found := make([]finding, 1+(max(tokens.Len()-size, 0)+step-1)/step)
	left := atomic.NewInt64(int64(len(found)))
	for w := 0; w < len(found) && err == nil; w++ {
		window := tokens.Slice(w*step, min(w*step+size, tokens.Len()))
		e, at := a.reader.tokenizer.Join(question, window)
		done := func(logits []float32) {
			found[w] = likeliestSpan(logits, at, window.Len(), at > 0 && e.IDs[0] == a.summary)
			found[w].first += w * step
			found[w].last += w * step
			if left.Dec() == 0 {
				*answer = a.choose(text, tokens, found)
			}
		}
		err = add(input{Input: a.reader.input(e), done: done}, len(e.IDs))
	}
	return err
}

// choose returns the best of the windows' spans. There is no answer only if every window finds that likelier.
func (a *Answerer) choose(text string, tokens tokenize.Part, found []finding) Answer {
	best, none := found[0], found[0].none
	for _, f := range found[1:] {
		if f.score > best.score {
			best = f
		}
		none = min(none, f.none)
	}
	if a.mayLack && none > best.score {
		return Answer{Score: float32(none)}
	}
	span := wholeWords(text, tokens, best.first, best.last)
	return Answer{text[span.Start:span.End], span, float32(best.score)}
}
