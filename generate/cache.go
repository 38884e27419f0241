package generate

import (
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/decode/state"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/native"
)

// cacheLimit returns how many bytes of pages the cache may have.
func (s *settings) cacheLimit(e *engine.Engine, kinds, draftKinds state.Kinds) (int64, error) {
	const defaultTokens, mostByDefault = 16384, 2 << 30
	least := kinds.Bytes()
	bytes := min(defaultTokens/state.PageTokens*(least+draftKinds.Bytes()), mostByDefault)
	if limit := gate.Of(e).Limits().MemoryLimit; limit > 0 {
		memory := native.MemoryInUse() // The idle pages of other generators count as free.
		bytes = min(bytes, (limit-memory.Live+memory.Spare)/2)
	}
	if s.cacheBytes != nil {
		bytes = *s.cacheBytes
		if bytes < least {
			return 0, errors.Errorf("a cache of %d bytes holds no page; this model needs %d bytes for each %d tokens", bytes, least, state.PageTokens)
		}
	}
	return max(1, bytes/least) * least, nil
}
