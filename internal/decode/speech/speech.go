// Package speech takes a recording to words with times. It cuts the sound into windows, has a network hear those side
// by side, and joins what they give. It knows a network only as a function, so its tests need no model.
package speech

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// Heard is what was said in a window, or in a recording.
type Heard struct {
	Words    []Phrase
	Language string
}

// Hearer hears a window in a language, and may be called for several at once. Given none, it should call found as soon
// as it can tell which the recording has, or that it cannot. The next window waits for that.
type Hearer func(ctx context.Context, w Window, language string, found func(language string)) (Heard, error)

// Listener transcribes recordings. It is safe to share.
type Listener struct {
	Hear     Hearer
	Language string        // "" to find it
	Longest  time.Duration // of a window
	// Places bounds the windows that are in memory, of all the recordings together.
	Places *semaphore.Weighted
	// Advance is told of each further part of the sound that is done. Calls may come at once.
	Advance func(time.Duration)
}

// part is what is kept of a window.
type part struct {
	start, end time.Duration
	Heard
}

// listening is one recording on its way.
type listening struct {
	Listener
	cutter  *cutter
	windows *errgroup.Group
	parts   []*part
}

// Listen reads a sound to its end, and also returns its length.
func (l Listener) Listen(ctx context.Context, sound Sound) (heard Heard, length time.Duration, _ error) {
	windows, ctx := errgroup.WithContext(ctx)
	r := &listening{Listener: l, cutter: newCutter(sound, l.Longest), windows: windows}
	windows.Go(func() (err error) {
		for err == nil && !r.cutter.done() {
			err = r.startNext(ctx)
		}
		return err
	})
	if err := windows.Wait(); err != nil {
		return Heard{}, 0, err
	}
	var until time.Duration
	for _, p := range r.parts {
		heard.Words, until = join(heard.Words, p.Words, p.start, until), p.end
		if len(p.Words) > 0 {
			heard.Language = cmp.Or(r.Language, heard.Language, p.Language)
		}
	}
	return heard, r.cutter.ahead.start(), nil
}

func (r *listening) startNext(ctx context.Context) error {
	if err := r.Places.Acquire(ctx, 1); err != nil {
		return errors.WithStack(err)
	}
	before := r.cutter.ahead.start()
	w, err := r.cutter.next()
	covered := r.cutter.ahead.start() - before
	if err != nil || w.levels.silent() {
		r.Places.Release(1)
		if err == nil {
			r.Advance(covered)
		}
		return err
	}
	p, language := &part{start: w.start(), end: w.end()}, r.Language
	r.parts = append(r.parts, p)
	var once sync.Once
	told := make(chan string, 1)
	found := func(language string) { once.Do(func() { told <- language }) }
	r.windows.Go(func() (err error) {
		p.Heard, err = r.Hear(ctx, w, language, found)
		r.Places.Release(1)
		if found(""); err == nil {
			r.Advance(covered)
		}
		return err
	})
	if language == "" {
		r.Language = <-told
	}
	return nil
}
