package grammar

import (
	"math"
	"math/bits"
	"slices"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/schema"
)

// Mask is a set of tokens, with a bit for each.
type Mask []uint64

// Has reports whether a token is in the set.
func (m Mask) Has(token int) bool {
	return uint(token/64) < uint(len(m)) && token >= 0 && m[token/64]>>(token%64)&1 != 0
}

// Set adds a token of the vocabulary.
func (m Mask) Set(token int) { m[token>>6] |= 1 << (token & 63) }

func (m Mask) remove(tokens trie) {
	for _, node := range tokens {
		if node.token != noToken {
			m[node.token>>6] &^= 1 << (node.token & 63)
		}
	}
}

// Apply sets the logit of each token that is not in the set to -Inf.
func (m Mask) Apply(logits []float32) {
	never := float32(math.Inf(-1))
	for start := 0; start < len(logits); start += 64 {
		group := logits[start:min(start+64, len(logits))]
		if start/64 >= len(m) || m[start/64] == 0 {
			for i := range group {
				group[i] = never
			}
			continue
		}
		for missing := ^m[start/64]; missing != 0; missing &= missing - 1 {
			if i := bits.TrailingZeros64(missing); i < len(group) {
				group[i] = never
			}
		}
	}
}

// Mask overwrites a mask from [Vocabulary.NewMask] with the tokens that [State.Next] accepts.
func (s State) Mask(mask Mask) {
	clear(mask)
	w := walker{machine: newMachine(), vocabulary: s.vocabulary, mask: mask}
	defer w.release()

	var rest []thread
	threads := startFreeTexts(s.threads)
	for i := range threads {
		if !w.walkText(threads[i : i+1]) {
			rest = append(rest, threads[i])
		}
	}
	if len(rest) > 0 {
		w.walk(s.vocabulary.all, rest)
	}
	for _, token := range s.named {
		if token < len(s.vocabulary.tokens) && w.allows(s.threads, tokenSymbol(token)) {
			mask.Set(token)
		}
	}
}

// startFreeTexts returns equivalent threads, in which each free text that may come next is already open.
// It has no opening quote, so a walk into it would visit every token.
func startFreeTexts(threads []thread) []thread {
	isFree := func(p *position) bool {
		_, free := p.leaf.(*freeText)
		return free
	}
	started := slices.Clone(threads)
	for i := range threads {
		p, ok := threads[i].node.(*position)
		if !ok || !slices.ContainsFunc(p.follow, isFree) {
			continue
		}
		started[i].node = &position{follow: slices.DeleteFunc(slices.Clone(p.follow), isFree)}
		for _, next := range p.follow {
			if isFree(next) {
				started = append(started, thread{node: next.leaf, callers: &caller{thread: thread{node: next}}})
			}
		}
	}
	return started
}

// A walker adds tokens to a mask.
type walker struct {
	*machine
	vocabulary *Vocabulary
	mask       Mask
}

// walk adds the tokens that some threads accept. Outside strings, few bytes lead anywhere, so it visits few nodes.
func (w *walker) walk(tokens trie, threads []thread) {
	for i := 0; i < len(tokens); i += int(tokens[i].size) {
		start := len(w.threads)
		if next := w.step(threads, symbol(tokens[i].last)); len(next) > 0 {
			w.add(tokens[i].token, tokens.below(i), next)
			w.threads = w.threads[:start]
		}
	}
}

// add takes a node whose bytes led to some threads.
func (w *walker) add(token int32, below trie, threads []thread) {
	if token != noToken {
		w.mask.Set(int(token))
	}
	w.walk(below, threads)
}

// walkText adds the tokens that one thread accepts, if it is inside a string.
func (w *walker) walkText(one []thread) bool {
	t := &one[0]
	switch node := t.node.(type) {
	case *pattern.Strings:
		w.walkReach(one, w.vocabulary.reach(reader{Strings: node}, t.place), func(*exit) bool { return false })
	case *freeText:
		w.walkReach(one, w.vocabulary.reach(reader{Strings: node.Strings, raw: true}, t.place), func(*exit) bool { return false })
	case *schema.Object:
		if t.phase != inOtherKey {
			return false
		}
		w.walkOtherKey(one, node.Others)
	default:
		return false
	}
	return true
}

// walkOtherKey is walkText for the name of an unlisted property, which must not be taken.
func (w *walker) walkOtherKey(one []thread, others *schema.Others) {
	t := &one[0]
	found := w.vocabulary.reach(reader{Strings: others.Names}, t.place)
	if mayRunOut(others, t) {
		found = &reach{slices.Clone(found.inside), found.exits}
		w.dropTaken(found.inside, w.vocabulary.all, one, others)
	}
	rivals := rivals(others, t.names, t.text)
	for i, rest := range rivals {
		rivals[i] = schema.Fold(rest)
	}
	// What follows a name depends on it only if it is taken, or if the token goes on to another name.
	w.walkReach(one, found, func(e *exit) bool {
		return e.mayHoldKey || others.Counts != nil || slices.Contains(rivals, e.folded)
	})
}

// dropTaken removes the tokens that lead to taken names alone. It follows only the starts of such names.
func (w *walker) dropTaken(inKey Mask, tokens trie, one []thread, others *schema.Others) {
	for i := 0; i < len(tokens); i += int(tokens[i].size) {
		if _, _, outcome := (reader{Strings: others.Names}).read(one[0].place, tokens[i].last); outcome != inside {
			continue
		}
		start := len(w.threads)
		switch next := w.step(one, symbol(tokens[i].last)); {
		case len(next) == 0:
			inKey.remove(tokens[i : i+int(tokens[i].size)])
		case mayRunOut(others, &next[0]):
			w.dropTaken(inKey, tokens.below(i), next, others)
		}
		w.threads = w.threads[:start]
	}
}

// walkReach adds the tokens that stay in a string, and those that leave it.
// The exits of one label all lead to the same threads, except those that are apart.
func (w *walker) walkReach(one []thread, found *reach, apart func(*exit) bool) {
	for i, word := range found.inside {
		w.mask[i] |= word
	}

	start := len(w.threads)
	var shared []thread
	var label int
	for i := range found.exits {
		e := &found.exits[i]
		if apart(e) {
			end := len(w.threads)
			if after := w.feed(one, e.spelling); len(after) > 0 {
				w.add(e.token, e.below, after)
			}
			w.threads = w.threads[:end]
			continue
		}
		if e.label != label {
			w.threads = w.threads[:start]
			shared, label = w.feed(one, e.spelling), e.label
		}
		w.add(e.token, e.below, shared)
	}
	w.threads = w.threads[:start]
}
