package checkpoint

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/pkg/errors"
)

// Generation has the settings that transformers' generate applies when it does not sample. A zero turns its setting off.
type Generation struct {
	EndTokens   OneOrMany[int]    `json:"eos_token_id"`
	StopStrings OneOrMany[string] `json:"stop_strings"`

	// A length counts the prompt. Where there is a number of new tokens, that decides.
	MaxLength    int   `json:"max_length"`
	MaxNewTokens int   `json:"max_new_tokens"`
	MinLength    int   `json:"min_length"`
	MinNewTokens *int  `json:"min_new_tokens"`
	Decay        Decay `json:"exponential_decay_length_penalty"`

	// Those of the prompt are the encoder's, in a model that has one.
	RepetitionPenalty float64 `json:"repetition_penalty"`
	PromptPenalty     float64 `json:"encoder_repetition_penalty"`
	NoRepeat          int     `json:"no_repeat_ngram_size"`
	NoRepeatOfPrompt  int     `json:"encoder_no_repeat_ngram_size"`

	Biases          []Bias         `json:"sequence_bias"`
	BadWords        [][]int        `json:"bad_words_ids"`
	Suppressed      []int          `json:"suppress_tokens"`
	SuppressedFirst []int          `json:"begin_suppress_tokens"`
	ForcedSecond    OneOrMany[int] `json:"forced_bos_token_id"` // follows a prompt of one token
	ForcedLast      OneOrMany[int] `json:"forced_eos_token_id"`
	RemoveInvalid   bool           `json:"remove_invalid_values"`

	// The others of these matter only to a search with several beams.
	Beams         int           `json:"num_beams"`
	LengthPenalty float64       `json:"length_penalty"` // 1 unless it is set
	EarlyStopping EarlyStopping `json:"early_stopping"`
	Renormalize   bool          `json:"renormalize_logits"`

	// Start is what the decoder of an encoder-decoder is given first. Other models ignore it, so it is not checked.
	Start OneOrMany[int] `json:"decoder_start_token_id"`
}

// EarlyStopping says when a beam search ends, once it has as many finished texts as beams.
type EarlyStopping int

// These are Python's False, True and "never".
const (
	WhenUnlikely   EarlyStopping = iota // The best beam would not be among those if it ended now.
	AtOnce                              // It looks no further.
	WhenImpossible                      // It would not be at any length.
)

// UnmarshalJSON reads Python's value.
func (e *EarlyStopping) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case "false", "null":
		*e = WhenUnlikely
	case "true":
		*e = AtOnce
	case `"never"`:
		*e = WhenImpossible
	default:
		return errors.Errorf(`early_stopping is %.40s, and not true, false or "never"`, text)
	}
	return nil
}

// OneOrMany is written as a list, or as its one item.
type OneOrMany[T any] []T

// UnmarshalJSON reads either form.
func (o *OneOrMany[T]) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && text[0] != 'n' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(o))
}

// Bias is added to the logit of the last of some tokens, where the others come just before it.
type Bias struct {
	Tokens []int
	Amount float64
}

// UnmarshalJSON reads a pair.
func (b *Bias) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, &[]any{&b.Tokens, &b.Amount})
}

// Decay makes the end tokens likelier by a factor with each new token after the first few.
type Decay struct {
	After  int
	Factor float64
}

// UnmarshalJSON reads a pair.
func (d *Decay) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, &[]any{&d.After, &d.Factor})
}

// Generation reads generation_config.json or, only if there is none, config.json. The network knows so many tokens.
func (f *Folder) Generation(vocabulary int) (*Generation, error) {
	name := GenerationFile
	if !f.Has(name) {
		name = ConfigFile
	}
	var values generationValues
	if _, err := f.ReadJSON(name, &values); err != nil {
		return nil, err
	}
	if name == ConfigFile {
		values = values.ofModel()
	}
	if setting := values.lacking(); setting != "" {
		return nil, errors.Errorf("%s sets %s, which changes the answers and which ndtorch does not implement; remove it from the file to generate without it", name, setting)
	}
	values.capLengths()
	values.findStart()
	g := &Generation{LengthPenalty: 1}
	text, _ := json.Marshal(values) // It was just read.
	err := json.Unmarshal(text, g)
	if err == nil {
		err = g.check(vocabulary)
	}
	if err != nil {
		return nil, errors.Wrapf(err, "%s has a wrong setting", name)
	}
	g.tidy()
	return g, nil
}

type generationValues map[string]any

// ofModel finds the settings in a model's config, where they may be those of its decoder.
func (s generationValues) ofModel() generationValues {
	all := generationValues{}
	for _, name := range []string{"decoder", "generator", "text_config"} {
		if nested, _ := s[name].(map[string]any); len(nested) > 0 {
			all = maps.Clone(nested) // It is about to gain the key that holds it.
			break
		}
	}
	maps.DeleteFunc(s, func(_ string, value any) bool { return value == nil })
	maps.Copy(all, s)
	if all["force_bos_token_to_be_generated"] == true {
		all["forced_bos_token_id"] = all["bos_token_id"]
	}
	return all
}

// capLengths brings the numbers that stand for no limit, such as a tokenizer's 1e30, within an int.
func (s generationValues) capLengths() {
	for _, name := range []string{"max_length", "max_new_tokens"} {
		if length, ok := s[name].(float64); ok {
			s[name] = min(length, math.MaxInt32)
		}
	}
}

func (s generationValues) findStart() {
	if first, ok := s["bos_token_id"].(float64); ok && s["decoder_start_token_id"] == nil {
		s["decoder_start_token_id"] = first
	}
}

// lacking names a setting that would change a greedy answer and that Generation has no field for, if there is one.
func (s generationValues) lacking() string {
	above := func(name string, least float64) bool {
		number, _ := s[name].(float64)
		return number > least
	}
	switch {
	case above("num_beams", 1) && above("num_beam_groups", 1):
		return "num_beam_groups"
	case above("penalty_alpha", 0) && (s["top_k"] == nil || above("top_k", 1)):
		return "penalty_alpha"
	case s["guidance_scale"] != nil && s["guidance_scale"] != 1.0:
		return "guidance_scale"
	case s["cache_implementation"] == "quantized":
		return "cache_implementation"
	}
	for _, name := range []string{"constraints", "force_words_ids", "dola_layers", "token_healing", "watermarking_config", "max_time", "is_assistant"} {
		if s[name] != nil && s[name] != false {
			return name
		}
	}
	return ""
}

func (g *Generation) check(vocabulary int) error {
	known := func(name string, tokens []int) error {
		for _, token := range tokens {
			if token < 0 || token >= vocabulary {
				return errors.Errorf("%s has the token %d, and the network knows only 0 to %d", name, token, vocabulary-1)
			}
		}
		return nil
	}
	run := func(name string, tokens []int) error {
		if len(tokens) == 0 {
			return errors.Errorf("%s has an item with no tokens", name)
		}
		return known(name, tokens)
	}
	err := cmp.Or(known("forced_bos_token_id", g.ForcedSecond), known("forced_eos_token_id", g.ForcedLast))
	for _, bias := range g.Biases {
		err = cmp.Or(err, run("sequence_bias", bias.Tokens))
	}
	for _, word := range g.BadWords {
		err = cmp.Or(err, run("bad_words_ids", word))
	}
	switch {
	case g.RepetitionPenalty < 0 || g.PromptPenalty < 0:
		return errors.New("a repetition penalty is negative")
	case g.MaxLength < 0 || g.MaxNewTokens < 0:
		return errors.New("max_length or max_new_tokens is negative")
	case slices.Contains(g.StopStrings, ""):
		return errors.New("stop_strings has an empty string")
	}
	return err
}

// tidy drops what Python passes over: an end token as a bad word, and all but the last bias for the same tokens.
func (g *Generation) tidy() {
	g.BadWords = slices.DeleteFunc(g.BadWords, func(word []int) bool { return len(word) == 1 && slices.Contains(g.EndTokens, word[0]) })
	slices.Reverse(g.Biases)
	slices.SortStableFunc(g.Biases, func(a, b Bias) int { return slices.Compare(a.Tokens, b.Tokens) })
	g.Biases = slices.CompactFunc(g.Biases, func(a, b Bias) bool { return slices.Equal(a.Tokens, b.Tokens) })
}
