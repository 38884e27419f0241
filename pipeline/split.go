package pipeline

import (
	"context"
	"sort"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/tokenizer"
)

// longestPart bounds a part that has few tokens for its bytes, such as one of spaces. The tokenizer reads more than that.
const longestPart = 1 << 20

// Split cuts a text into parts that Embed, EmbedQueries and EmbedDocuments will not truncate. Each part is as long as
// it can be while it ends with a paragraph, or else with a sentence, a line, a clause or a word.
//
// The parts are in order, and leave out no byte: an empty text has none. Each starts with up to overlap tokens of the
// one before, so with 0 they join to the text. The time is in proportion to the parts' size.
func (e *Embedder) Split(text string, overlap int) (parts []tokenizer.Span, err error) {
	e = orZero(e)
	if e.reader.runner == nil {
		return nil, errors.WithStack(errNoPipeline)
	}
	err = e.reader.pass(context.Background(), func() error {
		s, err := e.newSplitter(text, overlap)
		if err == nil {
			parts, err = s.split()
		}
		return errors.WithMessage(err, "split")
	})
	return parts, err
}

// splitter cuts one text.
type splitter struct {
	*Embedder
	text    string
	overlap int
	room    int // for a part's own tokens
}

func (e *Embedder) newSplitter(text string, overlap int) (*splitter, error) {
	if err := tokenize.CheckUTF8("the text", text); err != nil {
		return nil, err
	}
	taken, _, err := e.measure("")
	s := &splitter{e, text, overlap, e.reader.limit - taken}
	switch {
	case err != nil:
		return nil, err
	case s.room < 1:
		return nil, errors.Errorf("the prompt leaves no room in %d tokens", e.reader.limit)
	case overlap < 0 || overlap >= s.room:
		return nil, errors.Errorf("the overlap is %d tokens, and must be from 0 to %d", overlap, s.room-1)
	}
	return s, nil
}

// measure returns the most tokens that any way of embedding gives a text, and whether any cuts it.
func (e *Embedder) measure(text string) (most int, truncated bool, _ error) {
	ctx, seen := context.Background(), map[string]bool{}
	for task, prompt := range map[string]string{noTask: e.prompts.plain, queryTask: e.prompts.query, documentTask: e.prompts.document} {
		if seen[prompt] && e.reader.messenger == nil {
			continue
		}
		seen[prompt] = true
		encode := e.reader.texts(ctx, task, prompt, []string{text}).encode
		if e.static != nil {
			encode = func(int) (tokenize.Encoding, error) { return e.static.encode(ctx, prompt, text) }
		}
		encoded, err := encode(0)
		if err != nil {
			return 0, false, err
		}
		most, truncated = max(most, len(encoded.IDs)), truncated || encoded.Truncated
	}
	return most, truncated, nil
}

func (s *splitter) split() ([]tokenizer.Span, error) {
	parts := []tokenizer.Span{}
	for start, covered := 0, 0; covered < len(s.text); {
		size, next, err := s.first(s.text[start:], covered-start)
		switch {
		case err != nil:
			return nil, err
		case size > 0:
			parts = append(parts, tokenizer.Span{Start: start, End: start + size})
			start, covered = start+next, start+size
		case start < covered: // Read anew, the overlap leaves no room.
			start = covered
		default:
			return nil, errors.Wrapf(ErrTooLong, "the character at byte %d does not fit in %d tokens", start, s.reader.limit)
		}
	}
	return parts, nil
}

// first returns the size of a text's first part, and where the next one starts. The size is 0 unless it is more than covered.
func (s *splitter) first(text string, covered int) (size, next int, _ error) {
	tokens, reach, err := s.lookAhead(text)
	if err != nil {
		return 0, 0, err
	}
	startOf := func(token int) int {
		if token >= tokens.Len() {
			return reach
		}
		return tokens.Span(token).Start
	}
	// A part has something beyond what the next will repeat.
	least := covered
	if s.overlap > 0 && s.overlap < tokens.Len() {
		least = max(least, startOf(s.overlap))
	}
	// A prompt or a cut can change the tokens beside it, so each part is tried. The first try allows for a token fewer.
	for most, back := startOf(s.room+1), 0; most > covered; back = 2*back + 1 {
		if most < len(text) {
			most = min(most, startOf(s.room))
		}
		if most <= least {
			least = covered
		}
		size = lastBreak(text, least, startOf(s.room/8), most)
		if size <= covered {
			break
		}
		if _, truncated, err := s.measure(text[:size]); err != nil {
			return 0, 0, err
		} else if !truncated {
			return size, s.overlapStart(text[:size], tokens), nil
		}
		most = size - 1 - min(back, (size-covered)/2)
	}
	return 0, 0, nil
}

// lookAhead tokenizes the first bytes of a text, up to reach. Those have more tokens than fit, or are all that a part may have.
func (s *splitter) lookAhead(text string) (tokens tokenize.Part, reach int, err error) {
	const bytesPerToken, spareTokens = 5, 8 // The last word may be cut, and so have other tokens.
	longest := min(len(text), longestPart)
	if s.static != nil {
		longest = len(firstCharacters(text[:longest], s.static.characters))
	}
	if len(s.text) > hugeBytes {
		done, err := turn(context.Background())()
		if err != nil {
			return tokens, 0, err
		}
		defer done()
	}
	for size := bytesPerToken * (s.room + spareTokens); ; size *= 2 {
		for reach = min(size, longest); reach < len(text) && !utf8.RuneStart(text[reach]); {
			reach--
		}
		tokens, err = s.reader.tokenizer.Part("the text", text[:reach], tokenize.Options{})
		if err != nil || size >= longest || tokens.Len() > s.room+spareTokens {
			return tokens, reach, err
		}
	}
}

// overlapStart returns where the last tokens of a part begin: at a word, if one begins among them.
func (s *splitter) overlapStart(part string, tokens tokenize.Part) int {
	count := sort.Search(tokens.Len(), func(i int) bool { return tokens.Span(i).Start >= len(part) })
	first := max(count-s.overlap, 1)
	for _, anywhere := range []bool{false, true} {
		for i := first; i < count; i++ {
			// Several tokens may spell one character.
			if start := tokens.Span(i).Start; start > tokens.Span(i-1).Start && (anywhere || !tokens.Continues(i)) {
				return start
			}
		}
	}
	return len(part)
}
