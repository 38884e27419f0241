package tokenize

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/added"
)

// Settings are what AutoTokenizer makes of a folder's files and of the defaults of its class.
type Settings struct {
	Limit         int  // model_max_length, or 0 if the folder sets none
	CutsLeft      bool // A text that is too long loses its start.
	Typed         bool // The model gets the tokens' types, and not zeros.
	Masks         bool // The model gets a mask that hides padding.
	PadsLeft      bool // Padding comes before a text.
	SplitsSpecial bool // A special token's spelling in a text is ordinary text.
	// Named has the spellings of "bos_token", "eos_token" and the like, as a chat template gets them.
	Named map[string]string
}

// config is tokenizer_config.json, with what the older files add to it.
type config struct {
	Class   string          `json:"tokenizer_class"`
	AutoMap json.RawMessage `json:"auto_map"`

	Lowercase         flag  `json:"do_lower_case"`
	Chinese           bool  `json:"tokenize_chinese_chars"`
	StripAccents      *bool `json:"strip_accents"`
	AddPrefixSpace    flag  `json:"add_prefix_space"`
	TrimOffsets       bool  `json:"trim_offsets"`
	AddBos            bool  `json:"add_bos_token"`
	AddEos            bool  `json:"add_eos_token"`
	Legacy            bool
	KeepAccents       bool   `json:"keep_accents"`
	SplitsPunctuation bool   `json:"split_by_punct"`
	UnknownID         int32  `json:"unk_id"`
	Sentinels         uint16 `json:"extra_ids"`
	CleansUp          bool   `json:"clean_up_tokenization_spaces"`

	Source               string `json:"src_lang"`
	Target               string `json:"tgt_lang"`
	LanguageCodes        string `json:"language_codes"`
	LegacyBehaviour      bool   `json:"legacy_behaviour"`
	SeparateVocabularies bool   `json:"separate_vocabs"`
	Language, Task       string // Whisper's
	Timestamps           bool   `json:"predict_timestamps"`

	Limit         float64         `json:"model_max_length"`
	OlderLimit    float64         `json:"max_len"`
	Side          string          `json:"truncation_side"`
	PaddedSide    string          `json:"padding_side"`
	Inputs        []string        `json:"model_input_names"`
	SplitsSpecial bool            `json:"split_special_tokens"`
	Template      json.RawMessage `json:"chat_template"`

	Added   map[int]givenToken `json:"added_tokens_decoder"`
	special specialTokens
}

// flag is a setting whose null does not mean the same to every class.
type flag string

func (f *flag) UnmarshalJSON(data []byte) error {
	*f = flag(data)
	return json.Unmarshal(data, new(bool))
}

func (f flag) or(absent bool) bool { return f == "true" || f == "" && absent }

func (c *config) UnmarshalJSON(data []byte) error {
	type fields config
	return cmp.Or(json.Unmarshal(data, (*fields)(c)), json.Unmarshal(data, &c.special))
}

// spellingOr gives a named token before the class's defaults have been set.
func (c *config) spellingOr(name, absent string) string {
	return cmp.Or(c.special.named[name].Content, absent)
}

// readConfig reads the older files only if tokenizer_config.json does not list the added tokens, as Python does.
func readConfig(folder *checkpoint.Folder, file *tokenizerFile) (*config, error) {
	c := &config{Chinese: true, TrimOffsets: true, UnknownID: 1, Sentinels: 100, LanguageCodes: "m2m100"}
	if _, err := folder.ReadJSON(checkpoint.TokenizerConfigFile, c); err != nil {
		return nil, err
	}
	c.special.adoptAdditional()
	if c.Added != nil {
		return c, nil
	}
	if _, err := folder.ReadJSON(checkpoint.SpecialTokensFile, (*specialTokensMap)(&c.special)); err != nil {
		return nil, err
	}
	var ids map[string]int
	if _, err := folder.ReadJSON(checkpoint.AddedTokensFile, &ids); err != nil {
		return nil, err
	}
	c.Added = map[int]givenToken{}
	// Python does not yet know the tokens of other names, nor those that tokenizer_config.json gives as objects.
	special := map[string]bool{}
	for _, t := range slices.Concat(c.special.withNames(usualNames), c.special.extra) {
		special[t.Content] = special[t.Content] || t.Type == ""
	}
	for content, id := range ids {
		c.Added[id] = givenToken{Token: added.Token{Content: content, Special: special[content]}, Normalized: new(!special[content])}
	}
	for _, t := range file.AddedTokens {
		c.Added[t.ID] = givenToken{Token: t.Token, Normalized: new(t.Normalized)}
	}
	return c, nil
}

// addedTokens returns the tokens that have ids, in that order, and then the special ones that are still missing.
func (c *config) addedTokens(present []added.Token) (tokens []added.Token) {
	named := map[string]bool{}
	for _, t := range c.special.named {
		named[t.Content] = true
	}
	add := func(t givenToken) {
		t.Special = t.Special || named[t.Content]
		tokens = append(tokens, t.resolve())
	}
	for _, id := range slices.Sorted(maps.Keys(c.Added)) {
		add(c.Added[id])
	}
	listed, spelled := map[string]bool{}, map[string]bool{}
	for _, t := range slices.Concat(present, tokens) {
		listed[t.Content] = true
	}
	for _, t := range c.special.all() {
		if listed[t.Content] || t.bare && spelled[t.Content] {
			continue
		}
		add(t)
		spelled[t.Content] = spelled[t.Content] || t.bare
	}
	return tokens
}

func (c *config) settings(class class, file *tokenizerFile) (Settings, error) {
	s := Settings{Typed: class.typed, SplitsSpecial: c.SplitsSpecial, Named: map[string]string{}}
	if c.Inputs != nil {
		s.Typed = slices.Contains(c.Inputs, "token_type_ids")
	}
	s.Masks, s.PadsLeft = c.Inputs == nil || slices.Contains(c.Inputs, "attention_mask"), class.padsLeft
	if side := cmp.Or(c.PaddedSide, file.Padding.Direction); side != "" {
		s.PadsLeft = strings.EqualFold(side, "left")
	}
	// Python writes 1e30 for no limit.
	if limit := cmp.Or(c.Limit, float64(class.limit), c.OlderLimit); limit < math.MaxInt32 {
		s.Limit = int(max(limit, 0))
	}
	side := cmp.Or(c.Side, strings.ToLower(file.Truncation.Direction), "right")
	if side != "left" && side != "right" {
		return s, errors.Errorf(`truncation_side is %.40q; set it to "left" or "right" in %s`, side, checkpoint.TokenizerConfigFile)
	}
	s.CutsLeft = side == "left"
	for name, t := range c.special.named {
		if t.Content != "" {
			s.Named[name] = t.Content
		}
	}
	return s, nil
}
