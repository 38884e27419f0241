package scheduler

import (
	"cmp"
	"slices"
	"sync"
)

const (
	// stepTokens is enough rows to repay reading the weights. It bounds how long a step holds the gate,
	// and how long a prompt holds up those who are being answered.
	stepTokens = 288
	// stepLogits bounds the memory of a step's result, where jobs want the logits of all their tokens.
	stepLogits = mostRunning
)

// share divides a total as evenly as it can among some wants. Each gets at least one.
func share(total int, wants []int) []int {
	order := make([]int, len(wants))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wants[a], wants[b]) })
	shares := make([]int, len(wants))
	for done, i := range order {
		shares[i] = min(wants[i], max(1, total/(len(wants)-done)))
		total -= shares[i]
	}
	return shares
}

// plan returns a slice of each running job.
func (s *Scheduler) plan() []Slice {
	wants := make([]int, len(s.running))
	for i, j := range s.running {
		wants[i] = min(j.left(), j.request.First-j.text.Len()+stepLogits/len(s.running))
	}
	plan := make([]Slice, len(wants))
	for i, count := range share(stepTokens, wants) {
		j := s.running[i]
		start, end := j.text.Len(), j.text.Len()+count
		plan[i] = Slice{j.request.Tokens[start:end], start, j.text.Pages(end), max(0, end-j.request.First)}
	}
	return plan
}

// step takes every running job forward. Tokens are checked before they come here, so an error is no one job's fault.
func (s *Scheduler) step() {
	plan := s.plan()
	err := s.network.Step(plan, func(logits [][]float32) {
		var others sync.WaitGroup
		for i, j := range s.running {
			j.text.Append(plan[i].Tokens)
			s.counts.Tokens += int64(len(plan[i].Tokens))
			own := logits[:plan[i].Logits]
			if logits = logits[len(own):]; len(logits) > 0 && len(own) > 0 {
				others.Go(func() { j.advance(own) })
			} else {
				j.advance(own)
			}
		}
		others.Wait()
	})
	if s.counts.Steps++; err != nil {
		for _, j := range s.running {
			j.end(err)
		}
	}
	s.sweep()
}

func (j *Job) advance(logits [][]float32) {
	r := &j.request
	for _, row := range logits {
		token, more, err := r.Next(row)
		if !more || err != nil {
			j.end(err)
			return
		}
		if r.First++; r.First == len(r.Tokens) {
			r.Tokens = append(r.Tokens, token)
		}
	}
}
