// Package subword has the models, which turn one word into tokens.
package subword

import (
	"encoding/json"
	"fmt"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/component"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/spm"
)

// Token is an id and the bytes of the word that it stands for.
type Token struct{ ID, Start, End int32 }

// Scratch is one goroutine's working memory for one model.
type Scratch struct {
	// Score is that of the words before this one in a text, for a model that SentencePiece would run on it whole.
	Score float64

	key     []byte
	symbols []symbol
	queue   queue
	paths   []path
	cache   *cache
}

// Model is safe to share.
type Model struct {
	IDs     map[string]int32
	Size    int    // the id of the first token to be added
	Prefix  string // marks a token that goes on with a word
	Unknown int32  // -1 if there is none

	// Tokenize appends the tokens of a word that is not empty. One that needs an
	// unknown token which the vocabulary lacks has the id -1.
	Tokenize func(s *Scratch, out []Token, word []byte) []Token

	spellings map[int32]string
}

// Spelling returns the token that has an id.
func (m *Model) Spelling(id int32) (string, bool) {
	token, ok := m.spellings[id]
	return token, ok
}

func newModel(ids map[string]int32, unknown *string) (*Model, error) {
	if len(ids) == 0 {
		return nil, errors.New("the vocabulary is empty")
	}
	m := &Model{IDs: ids, Size: len(ids), Unknown: -1, spellings: make(map[int32]string, len(ids))}
	for token, id := range ids {
		if id < 0 {
			return nil, errors.Errorf("the token %q has the negative id %d", token, id)
		}
		// Where tokens share an id, the choice must not follow the order of a map.
		if other, taken := m.spellings[id]; !taken || token < other {
			m.spellings[id] = token
		}
	}
	if unknown != nil {
		m.Unknown = m.find(*unknown)
	}
	return m, nil
}

func (m *Model) find(token string) int32 {
	if id, ok := m.IDs[token]; ok {
		return id
	}
	return -1
}

// byteTokens holds the ids of <0x00> to <0xFF>, with -1 for those that are missing.
type byteTokens [256]int32

func (m *Model) byteTokens() *byteTokens {
	var ids byteTokens
	for b := range ids {
		ids[b] = m.find(fmt.Sprintf("<0x%02X>", b))
	}
	return &ids
}

// cover reports whether every byte of b has a token. A nil table has none.
func (t *byteTokens) cover(b []byte) bool {
	for _, c := range b {
		if t == nil || t[c] < 0 {
			return false
		}
	}
	return true
}

// Spec is a model as tokenizer.json describes it.
type Spec struct {
	Options
	Vocab, Merges json.RawMessage
	// IDs and MergeLines are the same, where they come from files of their own.
	IDs        map[string]int32 `json:"-"`
	MergeLines []string         `json:"-"`
	// Pieces is the vocabulary, where it comes from a SentencePiece model.
	Pieces []spm.Piece `json:"-"`
}

// Options are all of a model but its vocabulary.
type Options struct {
	Type         string
	UnknownToken *string `json:"unk_token"`
	UnknownID    *int32  `json:"unk_id"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	MaxChars     *int    `json:"max_input_chars_per_word"`
	FuseUnknown  bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
	Dropout      float64

	// UnknownPiece stands in for UnknownID, if there is such a piece.
	UnknownPiece *string `json:"-"`
	// ExactScores is for a vocabulary that transformers reads itself, and so rounds only once.
	ExactScores bool `json:"-"`
}

// Kind tells the type from the fields, for older files that do not name it.
func (s *Spec) Kind() string {
	switch {
	case s.Type != "":
		return s.Type
	case s.Merges != nil:
		return "BPE"
	case s.MaxChars != nil:
		return "WordPiece"
	case len(s.Vocab) > 0 && s.Vocab[0] == '[':
		return "Unigram"
	}
	return "WordLevel"
}

// Build returns the model.
func (s *Spec) Build() (*Model, error) {
	if s.Type == "" && s.Vocab == nil {
		return nil, errors.New("it is missing, so this is not a file of Python's tokenizers")
	}
	if s.Pieces != nil {
		return s.convert()
	}
	var read func(*Spec, map[string]int32) (*Model, error)
	switch s.Kind() {
	case "Unigram":
		return readUnigram(s)
	case "BPE":
		read = readBPE
	case "WordPiece":
		read = readWordPiece
	case "WordLevel":
		read = readWordLevel
	default:
		return nil, component.Unsupported(s.Type)
	}
	ids := s.IDs
	if s.Vocab != nil {
		if err := json.Unmarshal(s.Vocab, &ids); err != nil {
			return nil, errors.Wrap(err, "vocab")
		}
	}
	return read(s, ids)
}

func readWordLevel(s *Spec, ids map[string]int32) (*Model, error) {
	m, err := newModel(ids, s.UnknownToken)
	if err != nil {
		return nil, err
	}
	m.Tokenize = func(_ *Scratch, out []Token, word []byte) []Token {
		id, ok := ids[string(word)]
		if !ok {
			id = m.Unknown
		}
		return append(out, Token{id, 0, int32(len(word))})
	}
	return m, nil
}
