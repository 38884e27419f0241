package network

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/scheduler"
	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/native"
)

// Decoding is a decoder with its cache of pages, and the scheduler that runs its requests. It is safe to share.
type Decoding struct {
	// CacheLimit is how many bytes of pages the cache may have.
	CacheLimit int64
	// Longest is the limit on a text in that cache, and LongestSource that on its source, or 0 if it has none.
	Longest, LongestSource int

	decoder   *Decoder
	scheduler *scheduler.Scheduler
	room      int64 // that the longest source leaves
}

// unlimited stands in for the limit of a model that has none.
const unlimited = 1 << 30

// NewDecoding takes a nil draft for none, and a nil size for the usual cache. Close it before the networks.
func NewDecoding(d *Decoder, draft scheduler.Network, cacheBytes *int64) (_ *Decoding, err error) {
	q, networks := &Decoding{decoder: d}, scheduler.Networks{Main: d, Draft: draft}
	if q.CacheLimit, err = d.cacheLimit(draft, cacheBytes); err != nil {
		return nil, err
	}
	q.room = q.CacheLimit
	if e := d.encoder; e != nil {
		// The answer has half of the cache, unless it needs less, or a source of a fixed size needs more.
		most := cmp.Or(d.MaxTokens, unlimited)
		answer := max(d.kinds.Bytes(), min(q.CacheLimit/2, d.kinds.Need(most, most)))
		q.LongestSource = cmp.Or(e.fixedKeys, max(min(most, state.PageTokens), scheduler.Longest(e.kinds, q.CacheLimit-answer, most)))
		q.room -= e.kinds.Need(q.LongestSource, q.LongestSource)
		networks.Encoder = e
	}
	q.Longest = q.Room(1, 0)
	q.scheduler = scheduler.New(networks, q.CacheLimit, d.net.gate)
	return q, nil
}

// cacheLimit returns how many bytes of pages the cache may have.
func (d *Decoder) cacheLimit(draft scheduler.Network, asked *int64) (int64, error) {
	const defaultTokens, defaultSnapshots, mostByDefault = 16384, 48, 2 << 30
	each, least := d.kinds.Bytes(), d.kinds.Need(1, 1) // for a page's worth of tokens, and for the smallest request
	unit, snapshot := each, d.kinds.SnapshotBytes()
	if snapshot > 0 {
		unit = 1
	}
	if e := d.encoder; e != nil {
		each, least, unit = each+e.kinds.Bytes(), least+e.kinds.Need(max(1, e.fixedKeys), 1), min(unit, e.kinds.Bytes())
	}
	if draft != nil {
		each, snapshot = each+draft.Kinds().Bytes(), snapshot+draft.Kinds().SnapshotBytes()
	}
	bytes := min(defaultTokens/state.PageTokens*each+defaultSnapshots*snapshot, mostByDefault)
	if limit := d.net.gate.Limits().MemoryLimit; limit > 0 {
		memory := native.MemoryInUse() // The idle pages of other generators count as free.
		bytes = min(bytes, (limit-memory.Live+memory.Spare)/2)
	}
	if asked != nil {
		bytes = *asked
		if bytes < least {
			return 0, errors.Errorf("a cache of %d bytes holds no page; this model needs %d bytes for its first %d tokens", bytes, least, state.PageTokens)
		}
	}
	return max(least, bytes/unit*unit), nil
}

// Room returns the most tokens that each of a request's texts can have, if they share a prompt of so many.
func (q *Decoding) Room(texts, prompt int) int {
	return scheduler.LongestOf(texts, prompt, q.decoder.kinds, q.room, cmp.Or(q.decoder.MaxTokens, unlimited))
}

// Submit is the scheduler's. It fills in the request's Input and ShortText, and its error after Close is [ErrClosed].
func (q *Decoding) Submit(ctx context.Context, r scheduler.Request) (*scheduler.Job, error) {
	if r.Prompt > q.decoder.plainPrompt { // Its state serves only prompts of the same length.
		r.Input = binary.AppendVarint(nil, -int64(r.Prompt))
	}
	r.ShortText = q.decoder.shortText
	if r.Source != nil && r.CacheKey != "" {
		r.Input = r.Source.Content.(Input).appendTo(r.Input)
	}
	job, err := q.scheduler.Submit(ctx, r)
	if errors.Is(err, scheduler.ErrClosed) {
		err = errors.WithStack(ErrClosed)
	}
	return job, err
}

// Stats returns the scheduler's figures. It works after Close too.
func (q *Decoding) Stats() scheduler.Stats { return q.scheduler.Stats() }

// Close refuses new requests, waits for the others, and frees the pages.
func (q *Decoding) Close() { q.scheduler.Close() }
