package speech

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
)

// Choices are what a caller may ask of Whisper.
type Choices struct {
	Language  string
	Translate bool
	// Hint is read as the text that came before each window.
	Hint string
}

// unknown stands in a prefix for a language that is yet to be found.
const unknown = -1

// prefix is what the decoder is given before it writes.
type prefix struct {
	hint  []int // with its own first token
	start int
	rest  []int // the language, the task and the token for no timestamps, where the checkpoint has them
}

// prefixFor follows transformers' _retrieve_init_tokens. It also returns the language, unless that is to be found.
func (w *Whisper) prefixFor(c Choices) (p prefix, language string, err error) {
	s := w.Settings
	if c.Language != "" {
		language = languageCode(c.Language)
	}
	task := s.Task
	switch englishOnly := s.Multilingual != nil && !*s.Multilingual; {
	case englishOnly && (c.Translate || language != "" && language != "en"):
		return p, "", errors.New("this checkpoint knows only English; use a multilingual one for another language, or to translate")
	case englishOnly:
		p.rest, language = s.Forced, "en"
	default:
		if c.Translate {
			task = "translate"
		}
		if p.rest, err = w.languageAndTask(cmp.Or(c.Language, s.Language), task); err != nil {
			return p, "", err
		} else if len(p.rest) > 0 && p.rest[0] != unknown {
			language = w.languageOf(p.rest[0])
		}
	}
	if s.NoTimestamps != nil && !slices.Contains(p.rest, *s.NoTimestamps) {
		p.rest = append(slices.Clip(p.rest), *s.NoTimestamps)
	}
	p.start = s.Start
	p.hint, err = w.hint(strings.TrimSpace(c.Hint))
	return p, language, err
}

func (w *Whisper) languageAndTask(language, task string) ([]int, error) {
	s := w.Settings
	if language == "" && task == "" {
		if len(s.Languages) == 0 {
			return slices.DeleteFunc(slices.Clone(s.Forced), func(token int) bool { return token == unknown }), nil
		} else if len(s.Forced) == 0 {
			return []int{unknown}, nil
		}
		return s.Forced, nil
	}
	taskToken, ok := s.Tasks[cmp.Or(task, "transcribe")]
	if !ok || len(s.Languages) == 0 {
		return nil, errors.New("the checkpoint's generation_config.json lacks the tokens of languages or tasks; copy that file from the Whisper that it was trained from")
	} else if language == "" {
		return []int{unknown, taskToken}, nil
	}
	token, ok := s.Languages[languageToken(languageCode(language))]
	if !ok {
		codes := strings.NewReplacer("<|", "", "|>", "").Replace(strings.Join(slices.Sorted(maps.Keys(s.Languages)), ", "))
		return nil, errors.Errorf("the checkpoint has no language %.40q; it has %s", language, codes)
	}
	return []int{token, taskToken}, nil
}

// languageOf returns "" for a token that is not a language's.
func (w *Whisper) languageOf(token int) string {
	spelling, _ := w.Tokenizer.Token(token)
	if code := strings.Trim(spelling, "<|>"); spelling == languageToken(code) && len(code) <= len("yue") {
		return code
	}
	return ""
}

// hint keeps the end of a text that would take more than half of the decoder's positions.
func (w *Whisper) hint(text string) ([]int, error) {
	if text == "" {
		return nil, nil
	}
	first, ok := w.Tokenizer.ID("<|startofprev|>")
	if !ok {
		return nil, errors.New("the checkpoint's tokenizer has no <|startofprev|>, so it takes no hint")
	}
	const mostBytesInToken = 64
	room := max(w.Positions/2-1, 0)
	text = strings.ToValidUTF8(text[max(0, len(text)-room*mostBytesInToken):], "")
	e, err := w.Tokenizer.Encode(" "+text, tokenize.Options{NoSpecial: true, SpecialAsText: true})
	ids := slices.DeleteFunc(e.IDs, func(id int) bool { return !w.isText(id) })
	return slices.Concat([]int{first}, ids[max(0, len(ids)-room):]), err
}
