// Package spm reads SentencePiece's model files, which sentencepiece_model.proto describes.
package spm

import (
	"math"
	"unicode/utf8"

	"github.com/pkg/errors"
	"google.golang.org/protobuf/encoding/protowire"
)

// Space is how a piece spells a space.
const Space = "▁"

// Kind is what a piece is for.
type Kind uint8

// The kinds, by their numbers in the file.
const (
	Normal      Kind = iota + 1
	Unknown          // stands for what no piece spells
	Control          // such as </s>, which no text spells
	UserDefined      // is always taken whole
	Unused
	Byte
)

// Piece is one token. Its place in the model is its id.
type Piece struct {
	Text  string
	Score float32
	Kind  Kind
}

// Model is what a file says about encoding.
type Model struct {
	Pieces       []Piece
	Merges       bool // It is BPE, and not Unigram.
	ByteFallback bool
	// UnknownID is its place in Pieces. The spellings are empty for those that the model goes without.
	UnknownID              int32
	UnknownText, Bos, Eos  string
	Charsmap               []byte
	AddsPrefix, Squeezes   bool // It puts a space before a text; it drops all but single spaces between words.
	SpaceFollows, Unmarked bool // A space belongs to the piece before it; it is not spelled as [Space].
	Denormalizes           bool // It has a second Charsmap, for decoding.
}

// longestPiece is SentencePiece's own limit, in bytes.
const longestPiece = 8000

var errDamaged = errors.New("it is cut short, damaged or not a SentencePiece model; get the file again")

// A field has one of its values.
type field struct {
	number protowire.Number
	value  uint64
	bytes  []byte
}

// Read returns a model that points into data.
func Read(data []byte) (*Model, error) {
	m := &Model{UnknownText: "<unk>", Bos: "<s>", Eos: "</s>", AddsPrefix: true, Squeezes: true}
	// The file has no length or sum, but these come last.
	var hasTrainer, hasNormalizer bool
	err := eachField(data, func(f field) error {
		switch f.number {
		case 1:
			return m.readPiece(f.bytes)
		case 2:
			hasTrainer = true
			return m.readTrainer(f.bytes)
		case 3:
			hasNormalizer = true
			return eachField(f.bytes, m.readNormalizer)
		case 5:
			var other Model
			defer func() { m.Denormalizes = len(other.Charsmap) > 0 }()
			return eachField(f.bytes, other.readNormalizer)
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case !hasTrainer || !hasNormalizer || m.UnknownID < 0 || int(m.UnknownID) >= len(m.Pieces):
		return nil, errDamaged
	}
	return m, nil
}

func (m *Model) readPiece(data []byte) error {
	piece := Piece{Kind: Normal}
	err := eachField(data, func(f field) error {
		switch f.number {
		case 1:
			piece.Text = string(f.bytes)
		case 2:
			piece.Score = math.Float32frombits(uint32(f.value))
		case 3:
			piece.Kind = Kind(min(f.value, math.MaxUint8))
		}
		return nil
	})
	if err != nil || piece.Text == "" || len(piece.Text) > longestPiece || !utf8.ValidString(piece.Text) ||
		piece.Kind < Normal || piece.Kind > Byte || math.IsNaN(float64(piece.Score)) {
		return errDamaged
	}
	m.Pieces = append(m.Pieces, piece)
	return nil
}

func (m *Model) readTrainer(data []byte) error {
	const unigram, bpe = 1, 2
	hasBos, hasEos := true, true
	err := eachField(data, func(f field) error {
		switch f.number {
		case 3:
			if f.value != unigram && f.value != bpe {
				return errors.New("it is a model of words or of characters, and only Unigram and BPE are supported")
			}
			m.Merges = f.value == bpe
		case 24:
			m.SpaceFollows = f.value != 0
		case 35:
			m.ByteFallback = f.value != 0
		case 40:
			m.UnknownID = int32(f.value)
		case 41:
			hasBos = int32(f.value) >= 0
		case 42:
			hasEos = int32(f.value) >= 0
		case 45:
			m.UnknownText = string(f.bytes)
		case 46:
			m.Bos = string(f.bytes)
		case 47:
			m.Eos = string(f.bytes)
		}
		return nil
	})
	if !hasBos {
		m.Bos = ""
	}
	if !hasEos {
		m.Eos = ""
	}
	if !utf8.ValidString(m.UnknownText) || !utf8.ValidString(m.Bos) || !utf8.ValidString(m.Eos) {
		return errDamaged
	}
	return err
}

func (m *Model) readNormalizer(f field) error {
	switch f.number {
	case 2:
		m.Charsmap = f.bytes
	case 3:
		m.AddsPrefix = f.value != 0
	case 4:
		m.Squeezes = f.value != 0
	case 5:
		m.Unmarked = f.value == 0
	}
	return nil
}

func eachField(message []byte, read func(field) error) error {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return errDamaged
		}
		f, rest := field{number: number}, message[n:]
		switch kind {
		case protowire.VarintType:
			f.value, n = protowire.ConsumeVarint(rest)
		case protowire.Fixed32Type:
			var value uint32
			value, n = protowire.ConsumeFixed32(rest)
			f.value = uint64(value)
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(rest)
		default:
			n = protowire.ConsumeFieldValue(number, kind, rest)
		}
		if n < 0 {
			return errDamaged
		}
		if err := read(f); err != nil {
			return err
		}
		message = rest[n:]
	}
	return nil
}
