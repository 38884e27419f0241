// Package component reads the typed objects of which tokenizer.json is made.
package component

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// Absent reports whether a component is left out or null.
func Absent(raw json.RawMessage) bool { return len(raw) == 0 || string(raw) == "null" }

// Unsupported is the error for a type of component that is not implemented.
func Unsupported(name string) error {
	if name == "" {
		return errors.New(`it has no "type"; load and save the tokenizer with a recent version of Python's tokenizers`)
	}
	return errors.Errorf("type %q is not supported; tokenize with another tool and give the model the ids", name)
}

// Char returns the one character that the named field must hold.
func Char(field, value string) (rune, error) {
	if utf8.RuneCountInString(value) != 1 {
		return 0, errors.Errorf("%s is %q, and must be one character", field, value)
	}
	r, _ := utf8.DecodeRuneInString(value)
	return r, nil
}

// Metaspace holds the fields that the pre-tokenizer and the decoder of that name share.
type Metaspace struct {
	Replacement    string
	PrependScheme  string `json:"prepend_scheme"`
	AddPrefixSpace *bool  `json:"add_prefix_space"`
}

// Read returns the character that stands for a space, and where one is put in
// front: "always", "first" or "never".
func (m Metaspace) Read() (mark rune, scheme string, err error) {
	switch scheme = m.PrependScheme; {
	case m.AddPrefixSpace != nil && !*m.AddPrefixSpace:
		scheme = "never"
	case scheme == "":
		scheme = "always"
	case scheme != "always" && scheme != "first" && scheme != "never":
		return 0, "", errors.Errorf("prepend_scheme is %q, and must be always, first or never", scheme)
	}
	mark, err = Char("replacement", m.Replacement)
	return mark, scheme, err
}
