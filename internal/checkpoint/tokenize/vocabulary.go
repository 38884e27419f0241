package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/tokenizer/internal/added"
	"github.com/ndtorch/ndtorch/tokenizer/internal/decode"
	"github.com/ndtorch/ndtorch/tokenizer/internal/normalize"
	"github.com/ndtorch/ndtorch/tokenizer/internal/subword"
	"github.com/ndtorch/ndtorch/tokenizer/internal/template"
)

// loadVocabulary builds the tokenizer of a folder that has no tokenizer.json.
func (f folder) loadVocabulary() (*Tokenizer, error) {
	s, err := f.readSettings()
	if err != nil {
		return nil, err
	}
	t := new(Tokenizer)
	if s.style == bert || s.style == mpnet {
		t.model, err = f.readWordPiece(s.Unknown.Content)
		t.normalizer.AddBert(normalize.Bert{CleanText: true, HandleChinese: s.Chinese, StripAccents: s.StripAccents, Lowercase: s.Lowercase})
		t.splitter.AddBert()
		t.decoder = decode.WordPiece("##", true)
	} else {
		t.model, err = f.readBPE()
		t.splitter.AddByteLevel(s.AddPrefixSpace, true)
		t.decoder = decode.ByteLevel
	}
	if err != nil {
		return nil, err
	}
	t.added = added.New(s.addedTokens(), t.model, &t.normalizer)

	id := func(token namedToken) int { return int(t.added.IDs[token.Content]) }
	switch s.style {
	case bert:
		t.template = template.Bert(id(s.Cls), id(s.Sep))
	case mpnet:
		t.template = template.Roberta(id(s.Cls), id(s.Sep), 1)
	case roberta:
		t.template = template.Roberta(id(s.Cls), id(s.Sep), 0)
		if s.TrimOffsets {
			t.template.Trims = []template.Trim{{KeepPrefixSpace: s.AddPrefixSpace}}
		}
	case gpt2:
		var before, after []int
		if s.AddBos {
			before = []int{id(s.Bos)}
		}
		if s.AddEos {
			after = []int{id(s.Eos)}
		}
		t.template = template.Wrap(before, after)
	}
	return t, nil
}

func (f folder) readLines(name string) ([]string, error) {
	data, err := f.read(name)
	if err != nil {
		return nil, err
	}
	var lines []string
	for line := range strings.Lines(string(data)) {
		if !utf8.ValidString(line) {
			return nil, errors.Errorf("%s: line %d is not valid UTF-8; save the file as UTF-8", name, len(lines)+1)
		}
		lines = append(lines, strings.TrimRightFunc(line, unicode.IsSpace))
	}
	return lines, nil
}

func (f folder) readWordPiece(unknown string) (*subword.Model, error) {
	lines, err := f.readLines("vocab.txt")
	if err != nil {
		return nil, err
	}
	ids := make(map[string]int32, len(lines))
	for id, token := range lines {
		ids[token] = int32(id)
	}
	if _, ok := ids[unknown]; !ok {
		return nil, errors.Errorf("vocab.txt has no line %q; set unk_token in tokenizer_config.json to its unknown token", unknown)
	}
	return subword.NewWordPiece(ids, unknown)
}

func (f folder) readBPE() (*subword.Model, error) {
	var ids map[string]int32
	if err := f.readJSON("vocab.json", &ids); err != nil {
		return nil, err
	}
	lines, err := f.readLines("merges.txt")
	if err != nil {
		return nil, err
	}
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	model, err := subword.NewBPE(ids, lines)
	return model, errors.WithMessage(err, "vocab.json and merges.txt")
}
