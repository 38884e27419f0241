// Package decode has the decoders, which turn the spellings of tokens back into text.
package decode

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/component"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/pattern"
)

// Decoder rewrites a list of tokens, perhaps in place. The text is their concatenation.
type Decoder func(tokens []string) []string

type spec struct {
	Type     string
	Decoders []json.RawMessage
	component.Metaspace
	Prefix, Suffix string
	Cleanup        bool
	Pattern        pattern.Spec
	Content        string
	Start, Stop    int
	Pad            string `json:"pad_token"`
	Delimiter      string `json:"word_delimiter_token"`
}

// Read returns the decoder that raw describes. With none, tokens are joined by spaces.
func Read(raw json.RawMessage) (Decoder, error) {
	if component.Absent(raw) {
		return join(" "), nil
	}
	s := spec{Prefix: "##", Suffix: "</w>", Cleanup: true}
	if err := json.Unmarshal(raw, &s); err != nil {
		return nil, errors.WithStack(err)
	}
	switch s.Type {
	case "Sequence":
		return readSequence(s.Decoders)
	case "WordPiece":
		return WordPiece(s.Prefix, s.Cleanup), nil
	case "ByteLevel":
		return ByteLevel, nil
	case "ByteFallback":
		return byteFallback, nil
	case "Fuse":
		return join(""), nil
	case "BPEDecoder":
		return endOfWord(s.Suffix), nil
	case "CTC":
		return ctc(s.Pad, s.Delimiter, s.Cleanup), nil
	case "Strip":
		_, err := component.Char("content", s.Content)
		return strip(s.Content, s.Start, s.Stop), errors.WithMessage(err, s.Type)
	case "Metaspace":
		mark, scheme, err := s.Read()
		return metaspace(string(mark), scheme != "never"), errors.WithMessage(err, s.Type)
	case "Replace":
		p, err := s.Pattern.Compile()
		return replace(p, s.Content), errors.WithMessage(err, s.Type)
	}
	return nil, component.Unsupported(s.Type)
}

func readSequence(list []json.RawMessage) (Decoder, error) {
	steps := make([]Decoder, len(list))
	for i, raw := range list {
		var err error
		if steps[i], err = Read(raw); err != nil {
			return nil, err
		}
	}
	return func(tokens []string) []string {
		for _, step := range steps {
			tokens = step(tokens)
		}
		return tokens
	}, nil
}

func each(f func(token string, first, last bool) string) Decoder {
	return func(tokens []string) []string {
		for i, token := range tokens {
			tokens[i] = f(token, i == 0, i == len(tokens)-1)
		}
		return tokens
	}
}

func join(separator string) Decoder {
	return func(tokens []string) []string { return []string{strings.Join(tokens, separator)} }
}

// WordPiece puts a space before each token that lacks the prefix.
func WordPiece(prefix string, cleanup bool) Decoder {
	return each(func(token string, first, _ bool) string {
		if !first {
			var continues bool
			if token, continues = strings.CutPrefix(token, prefix); !continues {
				token = " " + token
			}
		}
		if cleanup {
			return clean(token)
		}
		return token
	})
}

// Each of these sees the result of those before it.
var cleanups = [][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func clean(token string) string {
	for _, c := range cleanups {
		token = strings.ReplaceAll(token, c[0], c[1])
	}
	return token
}

func endOfWord(suffix string) Decoder {
	return each(func(token string, _, last bool) string {
		if last {
			return strings.ReplaceAll(token, suffix, "")
		}
		return strings.ReplaceAll(token, suffix, " ")
	})
}

func metaspace(mark string, prepended bool) Decoder {
	return each(func(token string, first, _ bool) string {
		if first && prepended {
			return strings.ReplaceAll(token, mark, "")
		}
		return strings.ReplaceAll(token, mark, " ")
	})
}

func strip(char string, start, stop int) Decoder {
	return each(func(token string, _, _ bool) string {
		for i := 0; i < start && strings.HasPrefix(token, char); i++ {
			token = token[len(char):]
		}
		for i := 0; i < stop && strings.HasSuffix(token, char); i++ {
			token = token[:len(token)-len(char)]
		}
		return token
	})
}

func replace(p pattern.Pattern, content string) Decoder {
	return each(func(token string, _, _ bool) string {
		var out []byte
		done := 0
		p.Each([]byte(token), func(start, end int) {
			out = append(append(out, token[done:start]...), content...)
			done = end
		})
		return string(out) + token[done:]
	})
}

func ctc(pad, delimiter string, cleanup bool) Decoder {
	rewrite := each(func(token string, _, _ bool) string {
		if token = strings.ReplaceAll(token, pad, ""); cleanup {
			return strings.ReplaceAll(clean(token), delimiter, " ")
		}
		return token
	})
	return func(tokens []string) []string {
		return slices.DeleteFunc(rewrite(slices.Compact(tokens)), func(token string) bool { return token == "" })
	}
}
