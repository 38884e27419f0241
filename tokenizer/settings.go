package tokenizer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/tokenizer/internal/added"
)

// style is a class of transformers that builds a tokenizer from vocabulary files.
type style int

const (
	bert style = iota
	mpnet
	roberta
	gpt2
)

// styles is keyed by model_type, which is also the start of tokenizer_class in lower case.
var styles = map[string]style{
	"bert": bert, "distilbert": bert, "electra": bert, "mobilebert": bert, "squeezebert": bert, "convbert": bert,
	"mpnet":   mpnet,
	"roberta": roberta, "bart": roberta, "longformer": roberta,
	"gpt2": gpt2, "gpt_neo": gpt2, "gptj": gpt2, "opt": gpt2,
}

// settings is what the JSON files beside a vocabulary say.
type settings struct {
	style style

	Lowercase      bool  `json:"do_lower_case"`
	Chinese        bool  `json:"tokenize_chinese_chars"`
	StripAccents   *bool `json:"strip_accents"`
	AddPrefixSpace bool  `json:"add_prefix_space"`
	TrimOffsets    bool  `json:"trim_offsets"`
	AddBos         bool  `json:"add_bos_token"`
	AddEos         bool  `json:"add_eos_token"`

	Bos        namedToken          `json:"bos_token"`
	Eos        namedToken          `json:"eos_token"`
	Unknown    namedToken          `json:"unk_token"`
	Sep        namedToken          `json:"sep_token"`
	Pad        namedToken          `json:"pad_token"`
	Cls        namedToken          `json:"cls_token"`
	Mask       namedToken          `json:"mask_token"`
	Additional tokenList           `json:"additional_special_tokens"`
	Extra      tokenList           `json:"extra_special_tokens"`
	Added      map[int]added.Token `json:"added_tokens_decoder"`

	olderAdded map[string]int // added_tokens.json
}

// namedToken is a special token, given as its spelling or as an object with its flags.
type namedToken added.Token

func (t *namedToken) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*t = namedToken{}
		return json.Unmarshal(data, (*added.Token)(t))
	}
	t.Content = ""
	return json.Unmarshal(data, &t.Content)
}

// tokenList is given as a list, or as an object that names each token.
type tokenList []namedToken

func (l *tokenList) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*[]namedToken)(l))
	}
	var named map[string]namedToken
	err := json.Unmarshal(data, &named)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		*l = append(*l, named[name])
	}
	return err
}

func (f folder) readOptional(name string, into any) error {
	if !f.has(name) {
		return nil
	}
	return f.readJSON(name, into)
}

func (f folder) readStyle() (style, error) {
	var names struct {
		Class     string `json:"tokenizer_class"`
		ModelType string `json:"model_type"`
	}
	if err := cmp.Or(f.readOptional("config.json", &names), f.readOptional("tokenizer_config.json", &names)); err != nil {
		return 0, err
	}
	name := cmp.Or(names.Class, names.ModelType)
	s, ok := styles[strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(name, "Fast"), "Tokenizer"))]
	switch {
	case ok:
		return s, nil
	case name != "":
		return 0, errors.Errorf("%q is supported only with a tokenizer.json; %s", name, howToConvert)
	case f.has("vocab.txt"):
		return bert, nil
	}
	return 0, errors.New(`vocab.json could be GPT-2's or RoBERTa's; set model_type in config.json to "gpt2" or "roberta"`)
}

func (f folder) readSettings() (*settings, error) {
	kind, err := f.readStyle()
	if err != nil {
		return nil, err
	}
	s := &settings{style: kind, Lowercase: true, Chinese: true, TrimOffsets: true}
	switch kind {
	case bert:
		s.Unknown.Content, s.Pad.Content, s.Mask.Content = "[UNK]", "[PAD]", "[MASK]"
		s.Cls.Content, s.Sep.Content = "[CLS]", "[SEP]"
	case mpnet, roberta:
		s.Unknown.Content, s.Pad.Content, s.Mask.Content = "<unk>", "<pad>", "<mask>"
		s.Cls.Content, s.Sep.Content = "<s>", "</s>"
		s.Bos, s.Eos = s.Cls, s.Sep
		if kind == mpnet {
			s.Unknown.Content, s.Mask.LStrip = "[UNK]", true
		}
	case gpt2:
		s.Unknown.Content = "<|endoftext|>"
		s.Bos, s.Eos = s.Unknown, s.Unknown
	}
	err = f.readOptional("tokenizer_config.json", s)
	// transformers reads the two older files only where the newer key is absent.
	if err == nil && s.Added == nil {
		err = cmp.Or(f.readOptional("special_tokens_map.json", s), f.readOptional("added_tokens.json", &s.olderAdded))
	}
	if err == nil && kind != gpt2 && (s.Cls.Content == "" || s.Sep.Content == "") {
		err = errors.New("cls_token or sep_token is empty; set both in tokenizer_config.json")
	}
	return s, err
}

// addedTokens lists the tokens that have ids, in that order, and then the other special ones.
func (s *settings) addedTokens() []added.Token {
	named := slices.Concat([]namedToken{s.Bos, s.Eos, s.Unknown, s.Sep, s.Pad, s.Cls, s.Mask}, s.Additional, s.Extra)
	special := map[string]bool{}
	for _, token := range named {
		special[token.Content] = true
	}
	numbered := map[int]added.Token{}
	maps.Copy(numbered, s.Added)
	for content, id := range s.olderAdded {
		numbered[id] = added.Token{Content: content, Normalized: !special[content]}
	}
	var tokens []added.Token
	listed := map[string]bool{}
	add := func(token added.Token) {
		if !listed[token.Content] {
			token.Special = token.Special || special[token.Content]
			tokens, listed[token.Content] = append(tokens, token), true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(numbered)) {
		add(numbered[id])
	}
	for _, token := range named {
		add(added.Token(token))
	}
	return tokens
}
