package grammar

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// cache keeps the values that were used last, up to a total of their sizes. It is safe to share.
type cache[K comparable, V any] struct {
	mutex       sync.Mutex
	entries     *simplelru.LRU[K, sized[V]]
	size, limit int
}

type sized[V any] struct {
	value V
	size  int
}

func newCache[K comparable, V any](limit int) *cache[K, V] {
	c := &cache[K, V]{limit: limit}
	// It fails only for a count below 1.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, old sized[V]) { c.size -= old.size })
	return c
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry, ok := c.entries.Get(key)
	return entry.value, ok
}

func (c *cache[K, V]) add(key K, value V, size int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if size > c.limit || c.entries.Contains(key) {
		return
	}
	c.entries.Add(key, sized[V]{value, size})
	c.size += size
	for c.size > c.limit {
		c.entries.RemoveOldest()
	}
}
