package tokenize

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/added"
)

// The names that every class has.
const (
	bos     = "bos_token"
	eos     = "eos_token"
	unknown = "unk_token"
	sep     = "sep_token"
	pad     = "pad_token"
	cls     = "cls_token"
	mask    = "mask_token"
)

// usualNames is in the order in which Python numbers the tokens that a vocabulary lacks.
var usualNames = []string{bos, eos, unknown, sep, pad, cls, mask}

// givenToken is a token in the settings: its spelling, an object with its flags, or null.
type givenToken struct {
	added.Token
	Normalized *bool  // If it is not given, only a token that is not special is normalised.
	Type       string `json:"__type"` // Only tokenizer_config.json has it.
	bare       bool   // It is only a spelling.
}

func spelled(content string) givenToken {
	return givenToken{Token: added.Token{Content: content, Special: true}, bare: true}
}

func (t *givenToken) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		type fields givenToken
		return json.Unmarshal(data, (*fields)(t))
	}
	*t = spelled("")
	return json.Unmarshal(data, &t.Content)
}

func (t givenToken) resolve() added.Token {
	t.Token.Normalized = !t.Special
	if t.Normalized != nil {
		t.Token.Normalized = *t.Normalized
	}
	return t.Token
}

// IsListed reports whether the settings name or list a token, so that all_special_ids has it in Python.
func (t *Tokenizer) IsListed(id int) bool {
	spelling, _ := t.Token(id)
	return slices.ContainsFunc(t.listed, func(listed givenToken) bool { return listed.Content == spelling })
}

// specialTokens are those that the settings name or list.
type specialTokens struct {
	named      map[string]givenToken // One that is set to null is here, with no content.
	otherNames []string              // those that are not usual, in the order of the files
	// extra and additional are the lists under the newer key and the older one. Each is nil if its key is absent.
	extra, additional []givenToken
	namesExtra        bool // The newer key holds names, and not a list.
}

func (s *specialTokens) UnmarshalJSON(data []byte) error {
	return eachField(data, func(key string, value json.RawMessage) (err error) {
		switch {
		case key == "extra_special_tokens" && value[0] == '{':
			s.namesExtra = true
			return eachField(value, s.readName)
		case key == "extra_special_tokens":
			s.extra, err = appendTokens(s.extra, value)
		case key == "additional_special_tokens":
			s.additional, err = appendTokens(nil, value)
		case slices.Contains(usualNames, key), strings.HasSuffix(key, "_token") && (value[0] == '"' || value[0] == '{'):
			return s.readName(key, value)
		}
		return err
	})
}

// specialTokensMap reads special_tokens_map.json, all of whose tokens are special.
type specialTokensMap specialTokens

func (m *specialTokensMap) UnmarshalJSON(data []byte) error {
	s, before := (*specialTokens)(m), len(m.extra)
	err := s.UnmarshalJSON(data)
	for _, list := range [][]givenToken{s.extra[before:], s.additional} {
		for i := range list {
			list[i].Special = true
		}
	}
	if s.namesExtra {
		s.extra = nil
	}
	return err
}

// eachField keeps the order of an object's keys, by which new tokens are numbered.
func eachField(object []byte, read func(key string, value json.RawMessage) error) error {
	d := json.NewDecoder(bytes.NewReader(object))
	if first, _ := d.Token(); first != json.Delim('{') {
		return errors.New("it is not an object")
	}
	for d.More() {
		next, _ := d.Token() // The object has been checked.
		key, _ := next.(string)
		var value json.RawMessage
		if err := d.Decode(&value); err != nil {
			return errors.WithStack(err)
		}
		if err := read(key, value); err != nil {
			return errors.WithMessagef(err, "%.60s", key)
		}
	}
	return nil
}

// appendTokens never returns nil.
func appendTokens(to []givenToken, list json.RawMessage) ([]givenToken, error) {
	var more []givenToken
	err := json.Unmarshal(list, &more)
	return append(append([]givenToken{}, to...), more...), errors.WithStack(err)
}

func (s *specialTokens) readName(name string, value json.RawMessage) error {
	var t givenToken
	err := json.Unmarshal(value, &t)
	s.set(name, t)
	return errors.WithStack(err)
}

func (s *specialTokens) set(name string, t givenToken) {
	if s.named == nil {
		s.named = map[string]givenToken{}
	}
	if _, known := s.named[name]; !known && !slices.Contains(usualNames, name) {
		s.otherNames = append(s.otherNames, name)
	}
	s.named[name] = t
}

// setDefault names a token, unless the files have named it or set it to null.
func (s *specialTokens) setDefault(name, content string) {
	if _, given := s.named[name]; !given {
		s.set(name, spelled(content))
	}
}

// adoptAdditional takes the list under the older key for the extra tokens, if the newer key is absent.
func (s *specialTokens) adoptAdditional() {
	if s.extra == nil && !s.namesExtra {
		s.extra = s.additional
	}
	s.additional, s.namesExtra = nil, false
}

func (s *specialTokens) withNames(names []string) (tokens []givenToken) {
	for _, name := range names {
		if t := s.named[name]; t.Content != "" {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

func (s *specialTokens) all() []givenToken {
	return slices.Concat(s.withNames(usualNames), s.withNames(s.otherNames), s.extra)
}
