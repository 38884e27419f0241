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
	Legacy         bool
	AddEos         bool `json:"add_eos_token"`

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

func (l tokenList) has(content string) bool {
	return slices.ContainsFunc(l, func(token namedToken) bool { return token.Content == content })
}

func (f folder) readOptional(name string, into any) error {
	if !f.has(name) {
		return nil
	}
	return f.readJSON(name, into)
}

// readClass returns the tokenizer's class, or else the model's type. For some types, transformers ignores the class.
func (f folder) readClass() (string, error) {
	var names struct {
		Class     string `json:"tokenizer_class"`
		ModelType string `json:"model_type"`
	}
	err := cmp.Or(f.readOptional("config.json", &names), f.readOptional("tokenizer_config.json", &names))
	switch {
	case names.ModelType == "qwen2", names.ModelType == "qwen3" && names.Class == "":
		return "Qwen2Tokenizer", err
	case names.ModelType == "mistral", names.ModelType == "llama" && names.Class == "":
		return "TokenizersBackend", err
	}
	return cmp.Or(names.Class, names.ModelType), err
}

// classKey is the same for a model's type and its class of tokenizer.
func classKey(name string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(name, "Fast"), "Tokenizer"), "-", ""))
}

func (f folder) readStyle() (style, error) {
	name, err := f.readClass()
	if err != nil {
		return 0, err
	}
	s, ok := styles[classKey(name)]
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
	_, err = f.readInto(s)
	if err == nil && kind != gpt2 && (s.Cls.Content == "" || s.Sep.Content == "") {
		err = errors.New("cls_token or sep_token is empty; set both in tokenizer_config.json")
	}
	return s, err
}

// readInto reads the settings over their defaults. Like transformers, it reads the two older files only
// if tokenizer_config.json does not list the added tokens.
func (f folder) readInto(s *settings) (listed bool, err error) {
	if err := f.readOptional("tokenizer_config.json", s); err != nil || s.Added != nil {
		return true, err
	}
	return false, f.readOlder(s)
}

// readOlder adds what special_tokens_map.json and added_tokens.json say.
func (f folder) readOlder(s *settings) error {
	// For added_tokens.json, transformers does not count the map's additional tokens as special.
	special := slices.Concat(s.Additional, s.Extra)
	var ids map[string]int
	if err := cmp.Or(f.readOptional("special_tokens_map.json", s), f.readOptional("added_tokens.json", &ids)); err != nil {
		return err
	}
	special = append(special, s.named()...)
	s.Added = map[int]added.Token{}
	for content, id := range ids {
		isSpecial := special.has(content)
		s.Added[id] = added.Token{Content: content, Normalized: !isSpecial, Special: isSpecial}
	}
	return nil
}

func (s *settings) named() tokenList {
	return tokenList{s.Bos, s.Eos, s.Unknown, s.Sep, s.Pad, s.Cls, s.Mask}
}

// addedTokens lists the tokens that have ids, in that order, and then the other special ones.
func (s *settings) addedTokens() []added.Token {
	var tokens []added.Token
	listed := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(s.Added)) {
		token := s.Added[id]
		token.Special = token.Special || s.named().has(token.Content)
		tokens, listed[token.Content] = append(tokens, token), true
	}
	for _, token := range slices.Concat(s.named(), s.Additional, s.Extra) {
		if !listed[token.Content] {
			token.Special = true
			tokens, listed[token.Content] = append(tokens, added.Token(token)), true
		}
	}
	return tokens
}
