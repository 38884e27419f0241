package grammar

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// The sizes of a vocabulary's caches, in bytes. A grammar's size is the work that it took, which is more.
const (
	grammarCacheSize = 128 << 20
	reachCacheSize   = 64 << 20
)

// plainSpans are the characters that stand for themselves in a JSON string, and that a pattern's dot matches.
var plainSpans = []pattern.Span{
	{Lo: ' ', Hi: '!'}, {Lo: '#', Hi: '['}, {Lo: ']', Hi: 0x2027}, {Lo: 0x202A, Hi: 0xD7FF}, {Lo: 0xE000, Hi: utf8.MaxRune},
}

func isPlain(r rune) bool {
	return slices.ContainsFunc(plainSpans, func(s pattern.Span) bool { return s.Lo <= r && r <= s.Hi })
}

// Vocabulary is a model's tokens, arranged for making masks. It is safe to share.
type Vocabulary struct {
	tokens  []string
	longest int // in bytes
	all     trie

	// Most tokens are whole plain characters, which most strings allow without a look at each.
	plainLengths []int32 // in characters; 0 for the other tokens
	others       trie

	grammars *cache[string, State]
	reaches  *cache[reachKey, *reach]
}

// NewVocabulary takes the bytes that each token adds to a text. A token with none, such as a special one, is never text.
func NewVocabulary(tokens [][]byte) *Vocabulary {
	v := &Vocabulary{
		tokens:       make([]string, len(tokens)),
		plainLengths: make([]int32, len(tokens)),
		grammars:     newCache[string, State](grammarCacheSize),
		reaches:      newCache[reachKey, *reach](reachCacheSize),
	}
	var ids []int32
	for id, token := range tokens {
		v.tokens[id] = string(token)
		v.longest = max(v.longest, len(token))
		v.plainLengths[id] = plainLength(v.tokens[id])
		if len(token) > 0 {
			ids = append(ids, int32(id))
		}
	}
	slices.SortFunc(ids, func(a, b int32) int { return strings.Compare(v.tokens[a], v.tokens[b]) })
	v.all = newTrie(v.tokens, ids)
	v.others = newTrie(v.tokens, slices.DeleteFunc(ids, func(id int32) bool { return v.plainLengths[id] > 0 }))
	return v
}

func plainLength(token string) (length int32) {
	if !utf8.ValidString(token) {
		return 0
	}
	for _, r := range token {
		if !isPlain(r) {
			return 0
		}
		length++
	}
	return length
}

// NewMask returns a mask with room for every token.
func (v *Vocabulary) NewMask() Mask { return make(Mask, (len(v.tokens)+63)/64) }

// A trie has a node for each prefix of some tokens. A node's descendants come right after it.
// Tokens with the same bytes, such as A and SentencePiece's <0x41>, end in nodes side by side.
type trie []trieNode

type trieNode struct {
	token int32 // that ends here, or noToken
	size  int32 // of the node with its descendants
	last  byte  // of the prefix
}

const noToken = -1

// newTrie takes the ids in the order of their tokens' bytes.
func newTrie(tokens []string, ids []int32) trie {
	var t trie
	var path []int // the nodes of the token before
	for _, id := range ids {
		token := tokens[id]
		shared := 0
		for shared < min(len(path), len(token)-1) && t[path[shared]].last == token[shared] {
			shared++
		}
		path = path[:shared]
		for _, b := range []byte(token[shared:]) {
			path = append(path, len(t))
			t = append(t, trieNode{token: noToken, last: b})
		}
		t[len(t)-1].token = id
		for _, node := range path {
			t[node].size = int32(len(t) - node)
		}
	}
	return t
}

// below returns the descendants of a node, as a trie of their own.
func (t trie) below(node int) trie { return t[node+1 : node+int(t[node].size)] }
