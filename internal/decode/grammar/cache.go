package grammar

import (
	"container/list"
	"sync"
)

// cache keeps the values that were used last, up to a total of their sizes. It is safe to share.
type cache[K comparable, V any] struct {
	mutex       sync.Mutex
	elements    map[K]*list.Element
	used        list.List // of entries, the latest first
	size, limit int
}

type entry[K comparable, V any] struct {
	key   K
	value V
	size  int
}

func newCache[K comparable, V any](limit int) *cache[K, V] {
	return &cache[K, V]{elements: map[K]*list.Element{}, limit: limit}
}

func (c *cache[K, V]) get(key K) (value V, ok bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	element := c.elements[key]
	if element == nil {
		return value, false
	}
	c.used.MoveToFront(element)
	return element.Value.(*entry[K, V]).value, true
}

func (c *cache[K, V]) add(key K, value V, size int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if size > c.limit || c.elements[key] != nil {
		return
	}
	c.elements[key] = c.used.PushFront(&entry[K, V]{key, value, size})
	c.size += size
	for c.size > c.limit {
		oldest := c.used.Remove(c.used.Back()).(*entry[K, V])
		delete(c.elements, oldest.key)
		c.size -= oldest.size
	}
}
