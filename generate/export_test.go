package generate

import (
	"context"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
)

// Guessed is an answer, and how often the draft was asked for it.
type Guessed struct {
	Result
	DraftSteps int
}

// GenerateAt is Generate with prices that do not depend on timing. With the zero value, nothing is guessed.
func (g *Generator) GenerateAt(ctx context.Context, r Request, prices scheduler.Prices) (guessed Guessed, _ error) {
	w, err := g.newWriter(ctx, r)
	if err != nil {
		return guessed, err
	}
	request := w.request("")
	request.Guesses = nil
	request.Next = func(outcomes []scheduler.Outcome) ([]scheduler.Move, error) {
		outcomes[0].Prices = prices
		moves, err := w.next(outcomes)
		if len(moves) > 0 && moves[0].Drafter != nil {
			moves[0].Drafter = func(logits []float32, _ scheduler.Prices) ([]int, bool) {
				guessed.DraftSteps++
				return w.consult(logits, prices)
			}
		}
		return moves, err
	}
	job, err := g.decoding.Submit(ctx, request)
	if err != nil {
		return guessed, err
	}
	<-job.Done
	w.reply.fill(&w.result)
	guessed.Result = w.result
	return guessed, job.Err
}
