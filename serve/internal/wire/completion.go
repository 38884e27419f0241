package wire

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/generate"
)

// ParseCompletion reads a request to /v1/completions.
func ParseCompletion(body []byte, limits Limits) (*Generation, error) {
	return parse(body, func(f fields) *Generation {
		const usualTokens = 16
		g, r := readGeneration(f)
		top := f.take("logprobs")
		r.LogProbs, r.TopLogProbs = top.given(), top.count(0, 0, mostTop)
		r.MaxTokens = f.take("max_tokens").count(usualTokens, 1, noMost)
		g.Choices = f.take("n").count(1, 1, limits.Choices)
		for _, p := range f.take("prompt").prompts(limits.Choices / g.Choices) {
			r.Prompt, r.Tokens = p.Text, p.Tokens
			g.ask(r)
		}

		f.take("best_of").only(strconv.Itoa(g.Choices), "1")
		f.take("echo").only("false")
		f.take("suffix").only(`""`)
		withUsage := readStreamOptions(f)
		g.NewReply = func(model string, send Send) Reply {
			head := Object{"id": newID("cmpl-"), "object": "text_completion", "created": now(), "model": model}
			starts := func(r generate.Request) int { return utf8.RuneCountInString(r.Prompt) }
			return &completionReply{newChoices(head, g, withUsage, send), r.LogProbs, each(g.Requests, starts)}
		}
		return g
	})
}

type completionReply struct {
	*choices
	scored  bool
	offsets []int // of each choice's next token, in characters from the start of its prompt
}

func (r *completionReply) Add(choice int, c generate.Chunk) {
	if !r.streams && c.Result != nil {
		scores := r.logProbs(choice, withoutEnd(c.Result.LogProbs, c.Result))
		r.finish(choice, Object{"text": c.Result.Text, "logprobs": scores, "finish_reason": finishReason(c.Result)})
	}
	if !r.streams || c.Text == "" && c.Result == nil && !r.scored {
		return
	}
	part := Object{"text": c.Text, "logprobs": r.logProbs(choice, scoresOf(c))}
	if c.Result != nil {
		part["finish_reason"] = finishReason(c.Result)
	}
	r.sendChoice(choice, part)
}

func (r *completionReply) logProbs(choice int, scores []generate.LogProb) any {
	if !r.scored {
		return nil
	}
	offset := func(score generate.LogProb) int {
		start := r.offsets[choice]
		for _, b := range []byte(score.Text) {
			if utf8.RuneStart(b) {
				r.offsets[choice]++
			}
		}
		return start
	}
	logProb := func(score generate.LogProb) float32 { return max(score.LogProb, leastLogProb) }
	likeliest := func(score generate.LogProb) map[string]float32 {
		top := map[string]float32{spell(score): logProb(score)}
		for _, other := range score.Top {
			top[spell(other)] = logProb(other)
		}
		return top
	}
	return Object{"tokens": each(scores, spell), "token_logprobs": each(scores, logProb), "top_logprobs": each(scores, likeliest), "text_offset": each(scores, offset)}
}

// spell keeps apart the tokens that are parts of characters, which JSON would spell alike.
func spell(score generate.LogProb) string {
	if utf8.ValidString(score.Text) {
		return score.Text
	}
	spelling := "bytes:"
	for _, b := range []byte(score.Text) {
		spelling += fmt.Sprintf(`\x%02x`, b)
	}
	return spelling
}

func (r *completionReply) End(u Usage) Object { return r.end("text_completion", u) }
