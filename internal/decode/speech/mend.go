package speech

import (
	"context"
	"slices"
	"time"
)

// Whisper has two habits that lose words: it loops on a phrase, and it passes over speech that is quieter than the
// rest, or that repeats it. Both are mended by hearing a part of the window alone, so no result depends on chance.

// unloop returns the words of a reading. One that looped, or ran out of positions, is replaced by those of the window's
// halves: a phrase that really is repeated is then heard again, and one that is not goes. It reports whether all went well.
func (h *hearing) unloop(ctx context.Context, w Window, r *reading, halvings int) (words []Phrase, well bool, _ error) {
	const shortest = 2 * framesPerSecond
	tokens := r.written()
	switch {
	case r.guesses(w):
		return nil, true, nil
	case r.ended || halvings == 0 || len(w.levels) < shortest || w.Whole && r.loop() == 0:
		if !r.ended {
			tokens = tokens[:len(tokens)-r.loop()]
		}
		return h.words(w, r, tokens), r.ended && r.sure(), nil
	}
	well = true
	until := w.start()
	for _, half := range w.halves() {
		if half.levels.silent() {
			continue
		}
		again, err := h.read(ctx, half)
		if err != nil {
			return nil, false, err
		}
		more, wellToo, err := h.unloop(ctx, half, again, halvings-1)
		if err != nil {
			return nil, false, err
		}
		words, well, until = join(words, more, half.start(), until), well && wellToo, half.end()
	}
	return words, well, nil
}

// guesses reports whether a reading is what Whisper makes up when there is no speech. It takes more to doubt one of lively sound.
func (r *reading) guesses(w Window) bool {
	if w.levels.lively() {
		return r.noSpeech > clearlyNoSpeech && !r.sure()
	}
	return r.noSpeech > likelyNoSpeech && (!r.sure() || !r.ended && r.loop() > 0)
}

// fillGaps hears each stretch that sounds like speech and has no words. It gives up at the first that turns out to be something else.
func (h *hearing) fillGaps(ctx context.Context, w Window, words []Phrase) ([]Phrase, error) {
	const mostTries = 12
	if len(words) == 0 || crammed(words) {
		return words, nil
	}
	for i, tries := 0, 0; i <= len(words) && tries < mostTries; {
		gap := gapBefore(w, words, i)
		if !gap.levels.lively() {
			i++
			continue
		}
		tries++
		gap = gap.amplified()
		r, err := h.read(ctx, gap)
		if err != nil || !r.surelySpeech {
			return words, err
		}
		more, well, err := h.unloop(ctx, gap, r, mostHalvings)
		if err != nil || !well || len(more) == 0 {
			return words, err
		}
		words = slices.Insert(words, i, more...)
	}
	return words, nil
}

// crammed reports whether some words have less time than anyone could say them in. A gap may then be where they belong.
func crammed(words []Phrase) bool {
	const count, least = 4, 240 * time.Millisecond
	for i := count - 1; i < len(words); i++ {
		if words[i].End-words[i+1-count].Start < least {
			return true
		}
	}
	return false
}

// gapBefore returns the sound between a word and the last, without what may still be theirs.
func gapBefore(w Window, words []Phrase, i int) Window {
	const margin = 3 * syllable
	from, to := 0, len(w.levels)
	if i > 0 {
		end := w.frameAt(words[i-1].End)
		from = w.levels.quietest(end, end+margin)
	}
	if i < len(words) {
		start := w.frameAt(words[i].Start)
		to = w.levels.quietest(start-margin, start)
	}
	return w.part(min(from, to), to)
}
