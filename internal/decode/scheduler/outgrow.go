package scheduler

import "math"

// In some networks, every token of a long text has another state than it had while the text was short. A job whose texts
// outgrow [Request.ShortText] computes them again, as a long prompt would be, and under a key of their own.

func (j *Job) isShort() bool { return j.shortText > 0 && j.prompt <= j.shortText }

// roomToGuess returns how many guesses keep the job's texts as they are, short or long.
func (j *Job) roomToGuess() int {
	if !j.isShort() {
		return math.MaxInt
	}
	return max(0, j.shortText-len(j.branches[0].tokens))
}

// outgrow must follow each change to a job's tokens.
func (s *Scheduler) outgrow(j *Job) {
	if !j.isShort() || len(j.branches[0].tokens) <= j.shortText {
		return
	}
	j.putAside()
	if j.key.Private() {
		s.pool.Forget(j.key)
	}
	j.key, j.prompt = j.key.Long(), j.shortText+1
}
