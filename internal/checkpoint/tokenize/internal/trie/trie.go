// Package trie finds the keys that a text starts with.
package trie

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

// Entry is a key and its value, which is not negative.
type Entry struct {
	Key   string
	Value int32
}

// Trie is read-only once built. Its root is node 0.
type Trie struct {
	nodes  []node
	labels []byte // the byte that leads to each node
	root   [256]int32
}

// node's children are adjacent, so that their labels can be searched as a string.
type node struct{ first, count, value int32 }

// New builds a trie, and reorders entries. Of equal keys, the one with the greatest value is kept.
func New(entries []Entry) *Trie {
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Value, b.Value))
	})
	t := &Trie{nodes: []node{{value: -1}}, labels: []byte{0}}
	type task struct{ node, depth, start, end int }
	for stack := []task{{end: len(entries)}}; len(stack) > 0; {
		at := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		i, first := at.start, len(t.nodes)
		for ; i < at.end && len(entries[i].Key) == at.depth; i++ {
			t.nodes[at.node].value = entries[i].Value
		}
		for i < at.end {
			start, label := i, entries[i].Key[at.depth]
			for i < at.end && entries[i].Key[at.depth] == label {
				i++
			}
			if at.node == 0 {
				t.root[label] = int32(len(t.nodes))
			}
			stack = append(stack, task{len(t.nodes), at.depth + 1, start, i})
			t.nodes, t.labels = append(t.nodes, node{value: -1}), append(t.labels, label)
		}
		t.nodes[at.node].first, t.nodes[at.node].count = int32(first), int32(len(t.nodes)-first)
	}
	return t
}

// Next returns the child of a node, or 0 if no key goes on with label.
func (t *Trie) Next(at int32, label byte) int32 {
	if at == 0 {
		return t.root[label]
	}
	n := t.nodes[at]
	if i := bytes.IndexByte(t.labels[n.first:n.first+n.count], label); i >= 0 {
		return n.first + int32(i)
	}
	return 0
}

// Value returns the value of the key that ends at a node, or -1.
func (t *Trie) Value(at int32) int32 { return t.nodes[at].value }

// Longest returns the value and size of the longest key that b starts with. The size is 0 if there is none.
func (t *Trie) Longest(b []byte) (value int32, size int) {
	var at int32
	for i, label := range b {
		if at = t.Next(at, label); at == 0 {
			break
		}
		if v := t.Value(at); v >= 0 {
			value, size = v, i+1
		}
	}
	return value, size
}
