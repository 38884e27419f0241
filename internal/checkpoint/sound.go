package checkpoint

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// SoundProcessor has the settings of a feature extractor: Whisper's, or wav2vec2's.
type SoundProcessor struct {
	Rate       int  `json:"sampling_rate"`
	Normalizes bool `json:"do_normalize"`

	Bands   int `json:"feature_size"`
	Seconds int `json:"chunk_length"`
	Frame   int `json:"n_fft"`
	Hop     int `json:"hop_length"`

	Padding float64 `json:"padding_value"`
	Side    string  `json:"padding_side"`
	Dither  float64 `json:"dither"`
}

// SoundProcessor reads the folder's feature extractor.
func (f *Folder) SoundProcessor() (*SoundProcessor, error) {
	var whole struct {
		Extractor json.RawMessage `json:"feature_extractor"`
		Audio     json.RawMessage `json:"audio_processor"`
	}
	name := ProcessorFile
	_, err := f.ReadJSON(name, &whole)
	settings := whole.Extractor
	if settings == nil {
		settings = whole.Audio
	}
	if err == nil && settings == nil {
		name = PreprocessorFile
		_, err = f.ReadJSON(name, &settings)
	}
	if err != nil {
		return nil, err
	} else if settings == nil {
		return nil, errors.Errorf("the folder has no %s; save the model's processor there too", name)
	}
	const lowestRate, highestRate, longest = 1000, 192000, 300
	p := &SoundProcessor{Rate: 16000, Normalizes: true, Bands: 80, Seconds: 30, Frame: 400, Hop: 160, Side: "right"}
	switch err := Unmarshal(settings, p); {
	case err != nil:
		return nil, errors.Wrapf(err, "%s has a wrong setting", name)
	case p.Rate < lowestRate || p.Rate > highestRate:
		return nil, unimplemented(name, "sampling_rate", p.Rate)
	case p.Seconds < 1 || p.Seconds > longest:
		return nil, unimplemented(name, "chunk_length", p.Seconds)
	case p.Frame < 2 || p.Frame > p.Rate/4 || p.Frame%2 != 0:
		return nil, unimplemented(name, "n_fft", p.Frame)
	case p.Hop < 1 || p.Hop > p.Frame:
		return nil, unimplemented(name, "hop_length", p.Hop)
	case p.Dither != 0:
		return nil, unimplemented(name, "dither", p.Dither)
	}
	return p, nil
}

// Whisper has the settings for generation that only that family has.
type Whisper struct {
	Start        int            `json:"decoder_start_token_id"`
	NoTimestamps *int           `json:"no_timestamps_token_id"`
	Multilingual *bool          `json:"is_multilingual"`
	Languages    map[string]int `json:"lang_to_id"`
	Tasks        map[string]int `json:"task_to_id"`
	// Language and Task are those that a model was tuned for, or "".
	Language string `json:"language"`
	Task     string `json:"task"`
	// Forced are the tokens that follow Start if there is neither. The first is -1 for a language that is to be found.
	Forced []int `json:"-"`
	// Aligned has the layer and the number of each head whose attention follows the words. It may be empty.
	Aligned [][2]int `json:"alignment_heads"`
}

// Whisper reads generation_config.json, and what Python takes from config.json instead.
func (f *Folder) Whisper() (*Whisper, error) {
	type forcing struct {
		Forced [][2]*int `json:"forced_decoder_ids"`
	}
	config := struct {
		forcing
		Start int `json:"decoder_start_token_id"`
	}{Start: 50257}
	if _, err := f.ReadJSON(ConfigFile, &config); err != nil {
		return nil, err
	}
	own := struct {
		forcing
		Whisper
	}{Whisper: Whisper{Start: config.Start}}
	if _, err := f.ReadJSON(GenerationFile, &own); err != nil {
		return nil, err
	}
	if own.forcing.Forced == nil {
		own.forcing = config.forcing
	}
	w := &own.Whisper
	for i, pair := range own.forcing.Forced {
		switch {
		case pair[0] == nil || *pair[0] != i+1 || pair[1] != nil && *pair[1] < 0:
			return nil, errors.New("forced_decoder_ids must give tokens for the places 1, 2 and so on, in order")
		case pair[1] != nil:
			w.Forced = append(w.Forced, *pair[1])
		case i == 0:
			w.Forced = []int{-1}
		}
	}
	return w, nil
}

// Check returns an error if the settings name a token that a network with so many lacks.
func (w *Whisper) Check(vocabulary int) error {
	tokens := slices.Concat([]int{w.Start, *cmp.Or(w.NoTimestamps, &w.Start)}, slices.Collect(maps.Values(w.Languages)), slices.Collect(maps.Values(w.Tasks)))
	if slices.Min(tokens) < 0 || slices.Max(append(tokens, w.Forced...)) >= vocabulary {
		return errors.Errorf("%s has a start, a language or a task that is not among the network's %d tokens", GenerationFile, vocabulary)
	}
	return nil
}

// Letters is a Wav2Vec2CTCTokenizer, which only decodes.
type Letters struct {
	Blank  string
	Tidies bool // the spaces before punctuation

	spellings               map[int]string
	unknown, divider, space string
	lowers                  bool
}

// letter is a token that is written as its text, or as an object with that.
type letter string

func (l *letter) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return json.Unmarshal(text, (*string)(l))
	}
	return json.Unmarshal(text, &struct{ Content *string }{(*string)(l)})
}

// Letters reads the tokenizer of a model for CTC.
func (f *Folder) Letters() (*Letters, error) {
	s := struct {
		Class    string         `json:"tokenizer_class"`
		Blank    letter         `json:"pad_token"`
		Unknown  letter         `json:"unk_token"`
		Divider  letter         `json:"word_delimiter_token"`
		Space    string         `json:"replace_word_delimiter_char"`
		Lowers   bool           `json:"do_lower_case"`
		Tidies   bool           `json:"clean_up_tokenization_spaces"`
		Language string         `json:"target_lang"`
		Added    map[int]letter `json:"added_tokens_decoder"`
	}{Blank: "<pad>", Unknown: "<unk>", Divider: "|", Space: " "}
	var added, vocabulary map[string]int
	var byLanguage map[string]map[string]int
	_, err := f.ReadJSON(TokenizerConfigFile, &s)
	if err == nil && s.Added == nil {
		_, errSpecial := f.ReadJSON(SpecialTokensFile, &s)
		_, errAdded := f.ReadJSON(AddedTokensFile, &added)
		err = cmp.Or(errSpecial, errAdded)
	}
	switch {
	case err != nil:
	case !slices.Contains([]string{"", "Wav2Vec2CTCTokenizer", "Wav2Vec2Tokenizer"}, s.Class):
		err = unimplemented(TokenizerConfigFile, "tokenizer_class", s.Class)
	case s.Language != "":
		_, err = f.ReadJSON(PiecesFile, &byLanguage)
		vocabulary = byLanguage[s.Language]
	default:
		_, err = f.ReadJSON(PiecesFile, &vocabulary)
	}
	if err != nil {
		return nil, err
	} else if len(vocabulary) == 0 {
		return nil, errors.Errorf("the folder has no %s with the model's letters; save the model's processor there too", PiecesFile)
	}
	l := &Letters{Blank: string(s.Blank), Tidies: s.Tidies, spellings: map[int]string{}, unknown: string(s.Unknown), divider: string(s.Divider), space: s.Space, lowers: s.Lowers}
	for id, spelling := range s.Added {
		l.spellings[id] = string(spelling)
	}
	for _, ids := range []map[string]int{added, vocabulary} {
		for _, spelling := range slices.Sorted(maps.Keys(ids)) {
			l.spellings[ids[spelling]] = spelling
		}
	}
	return l, nil
}

// Spelling returns the token that has an id.
func (l *Letters) Spelling(id int) string { return cmp.Or(l.spellings[id], l.unknown) }

// Text returns what a token adds to a text.
func (l *Letters) Text(spelling string) string {
	if spelling == l.divider {
		return l.space
	} else if l.lowers {
		return strings.ToLower(spelling)
	}
	return spelling
}
