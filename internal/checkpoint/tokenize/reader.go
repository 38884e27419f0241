package tokenize

import (
	"slices"
	"sort"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/added"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/chars"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/split"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/subword"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/text"
)

type token struct {
	id        int32
	from      text.Span
	continues bool // the word of the token before
}

// reader takes a text through the tokenizer's stages. It holds one call's working memory.
type reader struct {
	*Tokenizer
	call

	arena   text.Arena
	scratch subword.Scratch
	split   split.Sink
	pieces  []subword.Token
	most    int // the longest text that the memory has served

	pass
}

// pass is the state of reading one text, or one window of it.
type pass struct {
	source string
	start  int  // of the source, in the text
	want   int  // The model is not run once there are this many tokens,
	adrift bool // nor while what lies before the source may change the words.

	tokens   []token
	margin   int    // how many telling words were skipped
	previous string // the last of them
	err      error
}

// pooledBytes is the longest text whose working memory is kept for another call.
const pooledBytes = 64 << 10

func (t *Tokenizer) reader(c call) *reader {
	r, ok := t.readers.Get().(*reader)
	if !ok {
		r = new(reader)
		r.split = t.splitter.To(&r.arena, r.word)
	}
	r.Tokenizer, r.call = t, c
	return r
}

func (r *reader) release() {
	if r.endTurn != nil {
		r.endTurn()
	}
	r.call, r.pass = call{}, pass{}
	if r.most <= pooledBytes {
		r.readers.Put(r)
	}
}

// run reads a source until it has the tokens that it wants.
func (r *reader) run(p pass) {
	r.pass = p
	r.tokens = make([]token, 0, min(r.want, len(r.source)/3)+8)
	r.most = max(r.most, len(r.source))
	r.arena.Reset()
	r.added.Split(r.arena.Original(r.source), false, r.isText, func(t text.Text, id int32) {
		if id != added.None {
			r.addedToken(t, id)
			return
		}
		r.scratch.Score = r.firstScore
		r.added.Split(r.normalizer.Apply(&r.arena, r.takeCode(t)), true, r.isText, func(t text.Text, id int32) {
			if id != added.None {
				r.addedToken(t, id)
			} else {
				r.split(t)
			}
		})
	})
}

func (r *reader) isText(token added.Token, spelling text.Span) bool {
	if !token.Special && !slices.Contains(r.alsoSpecial, token.Content) {
		return false
	}
	i := sort.Search(len(r.textSpans), func(i int) bool { return r.textSpans[i].End > r.start+int(spelling.Start) })
	return i < len(r.textSpans) && r.textSpans[i].Start < r.start+int(spelling.End)
}

func (r *reader) addedToken(t text.Text, id int32) {
	if r.inMargin() {
		r.skip(t, true)
		return
	}
	from := t.Source(0, len(t.Bytes))
	if r.template.Trims != nil {
		from = r.trim(from, string(t.Bytes))
	}
	r.tokens = append(r.tokens, token{id: id, from: from})
}

func (r *reader) word(t text.Text) {
	if r.inMargin() {
		r.skip(t, false)
		return
	}
	r.pieces = r.model.Tokenize(&r.scratch, r.pieces[:0], t.Bytes)
	for i, piece := range r.pieces[:min(len(r.pieces), r.want-len(r.tokens))] {
		from := t.Source(int(piece.Start), int(piece.End))
		if piece.ID < 0 && r.err == nil {
			r.err = errors.Errorf("the vocabulary cannot spell what is at byte %d, and lacks an unknown token; add one to it", r.start+int(from.Start))
		}
		if r.template.Trims != nil {
			spelling, _ := r.model.Spelling(piece.ID)
			from = r.trim(from, spelling)
		}
		r.tokens = append(r.tokens, token{piece.ID, from, i > 0})
	}
}

// trim moves each end of a token's span inward, by a character for each space at that end of its spelling.
func (r *reader) trim(span text.Span, spelling string) text.Span {
	leading, trailing, solid := 0, 0, false
	for _, c := range spelling {
		if c != chars.FromByte(' ') && !chars.Space.Has(c) {
			trailing, solid = 0, true
		} else if trailing++; !solid {
			leading++
		}
	}
	for _, trim := range r.template.Trims {
		if first := len(r.tokens) == 0 || span.Start == 0; !first || !trim.KeepPrefixSpace || leading != 1 {
			for i := 0; i < leading && span.Start < span.End; i++ {
				_, size := utf8.DecodeRuneInString(r.source[span.Start:])
				span.Start += int32(size)
			}
		}
		end, left := span.End, trailing
		for ; left > 0 && end > 0; left-- {
			_, size := utf8.DecodeLastRuneInString(r.source[:end])
			end -= int32(size)
		}
		if left == 0 {
			span.End = max(end, span.Start)
		}
	}
	return span
}
