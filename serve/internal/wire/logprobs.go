package wire

import (
	"strings"

	"github.com/ndtorch/ndtorch/generate"
)

// leastLogProb is OpenAI's stand-in for minus infinity, which JSON lacks.
const leastLogProb = -9999

func scoresOf(c generate.Chunk) []generate.LogProb { return withoutEnd(c.LogProbs, c.Result) }

// withoutEnd leaves out an answer's end token, which is no part of its text. An answer that a schema completes has none.
func withoutEnd(scores []generate.LogProb, result *generate.Result) []generate.LogProb {
	last := len(scores) - 1
	if result != nil && result.Reason == generate.ReasonEnd && last >= 0 && !strings.HasSuffix(result.Text, scores[last].Text) {
		return scores[:last]
	}
	return scores
}

func tokenScore(score generate.LogProb) Object {
	spelling := each([]byte(score.Text), func(b byte) int { return int(b) })
	return Object{"token": score.Text, "bytes": spelling, "logprob": max(score.LogProb, leastLogProb)}
}

func placeScores(score generate.LogProb) Object {
	shaped := tokenScore(score)
	shaped["top_logprobs"] = each(score.Top, tokenScore)
	return shaped
}
