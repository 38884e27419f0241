package tokenize

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

// Static is the tokenizer of a static embedding. That needs only ids, and tokenizing is most of its work. It is safe to share.
type Static struct {
	*Tokenizer
	ascii *ascii // nil unless the tokenizer is like BERT's
}

// LoadStatic reads tokenizer.json alone. Limit and CutsLeft are those of its truncation.
func LoadStatic(folder *checkpoint.Folder) (*Static, error) {
	if !folder.Has(checkpoint.TokenizerFile) {
		return nil, errors.Errorf("the folder has no %s", checkpoint.TokenizerFile)
	}
	file, err := readFile(folder)
	if err != nil {
		return nil, err
	}
	t, err := file.build(file.addedTokens())
	if err != nil {
		return nil, err
	}
	t.Limit, t.CutsLeft = max(file.Truncation.MaxLength, 0), strings.EqualFold(file.Truncation.Direction, "left")
	return &Static{t, newASCII(t, file)}, nil
}

// Unknown returns the id of the token for what the vocabulary cannot spell, or -1.
func (s *Static) Unknown() int { return int(s.model.Unknown) }

// Measure returns one more than the greatest id, and the median of the tokens' lengths in characters, rounded down.
func (s *Static) Measure() (size, medianLength int) {
	all := maps.Clone(s.model.IDs)
	maps.Copy(all, s.added.IDs)
	lengths := make([]int, 0, len(all))
	for token, id := range all {
		size, lengths = max(size, int(id)+1), append(lengths, utf8.RuneCountInString(token))
	}
	slices.Sort(lengths)
	return size, (lengths[(len(lengths)-1)/2] + lengths[len(lengths)/2]) / 2
}

// IDReader reads one text after another. It is not safe to share.
type IDReader struct {
	*reader
	ascii  *ascii
	padded []byte
}

// Reader returns one that cuts each text to so many tokens, and adds no special ones. Release it when done.
func (s *Static) Reader(limit int) (*IDReader, error) {
	r, err := s.begin(s.template.Single, Options{MaxTokens: &limit, NoSpecial: true})
	return &IDReader{reader: r, ascii: s.ascii}, err
}

// Release gives back the working memory.
func (r *IDReader) Release() { r.release() }

// Append adds the ids of a text after a prompt, and reports whether it was cut.
func (r *IDReader) Append(ids []int, prompt, text string) (_ []int, truncated bool, _ error) {
	in := input{name: "the text", prompt: prompt, text: text}
	if r.ascii == nil || r.CutsLeft {
		e, err := r.excerpt(in)
		e = r.cut(e, r.room)
		return appendIDs(ids, e), e.partial, err
	}
	if err := cmp.Or(CheckUTF8("the prompt", prompt), CheckUTF8(in.name, text)); err != nil {
		return ids, false, err
	}
	source, _ := in.window(min(in.size(), r.maxBytes), false)
	end := len(ids) + r.room
	ids, err := r.appendWords(ids, source, end+1)
	return ids[:min(len(ids), end)], len(ids) > end || len(source) < in.size(), err
}

func appendIDs(ids []int, e excerpt) []int {
	for _, token := range e.tokens {
		ids = append(ids, int(token.id))
	}
	return ids
}
