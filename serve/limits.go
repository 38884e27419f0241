package serve

import (
	"cmp"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

// Limits bound what clients may ask for. A zero field has the default, which its comment gives.
type Limits struct {
	// Requests is how many may be at work or wait for it: 512. One whose body is arriving or whose answer is leaving does not count.
	Requests int
	// BodyBytes bounds a body of JSON: 4 MiB. UploadBytes bounds a form with a sound: 25 MiB.
	BodyBytes, UploadBytes int64
	// Inputs is the most texts to embed or to rerank in one request: 2,048.
	Inputs int
	// Choices is the most answers to one request, which is n times its prompts: 32.
	Choices int
	// AnswerTokens cuts every answer, as a max_tokens does. By default only the context does.
	AnswerTokens int
	// Sound is the longest recording: 2 hours.
	Sound time.Duration
	// WorkTime is for waiting and computing, once the body has arrived: 10 minutes.
	WorkTime time.Duration
	// ClientTime is what a client has to send its body, and to take each 64 KiB of its answer: 1 minute.
	ClientTime time.Duration
}

var usualLimits = Limits{
	Requests: 512, BodyBytes: 4 << 20, UploadBytes: 25 << 20, Inputs: 2048, Choices: 32,
	Sound: 2 * time.Hour, WorkTime: 10 * time.Minute, ClientTime: time.Minute,
}

// WithLimits replaces the default limits.
func WithLimits(l Limits) Option {
	return func(s *settings) error {
		if min(l.Requests, l.Inputs, l.Choices, l.AnswerTokens) < 0 || min(l.BodyBytes, l.UploadBytes) < 0 || min(l.Sound, l.WorkTime, l.ClientTime) < 0 {
			return errors.Errorf("a limit is negative in %+v; give a positive one, or 0 for the default", l)
		}
		u := usualLimits
		s.limits = Limits{
			Requests: cmp.Or(l.Requests, u.Requests), BodyBytes: cmp.Or(l.BodyBytes, u.BodyBytes), UploadBytes: cmp.Or(l.UploadBytes, u.UploadBytes),
			Inputs: cmp.Or(l.Inputs, u.Inputs), Choices: cmp.Or(l.Choices, u.Choices), AnswerTokens: l.AnswerTokens,
			Sound: cmp.Or(l.Sound, u.Sound), WorkTime: cmp.Or(l.WorkTime, u.WorkTime), ClientTime: cmp.Or(l.ClientTime, u.ClientTime),
		}
		return nil
	}
}

func (l Limits) ofRequest() wire.Limits { return wire.Limits{Inputs: l.Inputs, Choices: l.Choices} }

// bufferBytes bounds all the bodies and unsent answers together.
func (l Limits) bufferBytes() int64 {
	return max(256<<20, 4*min(max(l.BodyBytes, l.UploadBytes), 1<<60))
}
