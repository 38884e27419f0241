package tokenizer

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/tokenizer/internal/added"
	"github.com/ndtorch/ndtorch/tokenizer/internal/decode"
	"github.com/ndtorch/ndtorch/tokenizer/internal/subword"
	"github.com/ndtorch/ndtorch/tokenizer/internal/template"
)

// Load reads the tokenizer in a checkpoint's folder.
//
// If there is a tokenizer.json, that alone describes it. Otherwise it is built as
// transformers builds it, from vocab.txt (BERT, MPNet) or from vocab.json and
// merges.txt (RoBERTa, GPT-2), with the settings in tokenizer_config.json,
// special_tokens_map.json, added_tokens.json and config.json.
func Load(dir string) (*Tokenizer, error) {
	t, err := folder(dir).load(func(*tokenizerFile) error { return nil })
	return t, errors.WithMessagef(err, "tokenizer: load %q", dir)
}

type folder string

func (f folder) load(amend func(*tokenizerFile) error) (*Tokenizer, error) {
	if info, err := os.Stat(string(f)); err != nil {
		return nil, errors.Wrap(err, "give a checkpoint's folder")
	} else if !info.IsDir() {
		return nil, errors.New("this is a file; give the folder that holds it")
	}
	switch {
	case f.has("tokenizer.json"):
		var file tokenizerFile
		if err := f.readJSON("tokenizer.json", &file); err != nil {
			return nil, err
		} else if err := amend(&file); err != nil {
			return nil, err
		}
		t, err := file.build()
		return t, errors.WithMessage(err, "tokenizer.json")
	case f.has("vocab.txt") || f.has("vocab.json"):
		return f.loadVocabulary()
	}
	return nil, errors.New("the folder has no tokenizer.json, vocab.txt or vocab.json; " + howToConvert)
}

const howToConvert = "write a tokenizer.json in Python, with AutoTokenizer.from_pretrained(name).save_pretrained(folder)"

// has counts a broken link as a file, so that it is reported and not passed over.
func (f folder) has(name string) bool {
	_, err := os.Lstat(filepath.Join(string(f), name))
	return !os.IsNotExist(err)
}

func (f folder) read(name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(string(f), name))
	if bytes.HasPrefix(data, []byte("version https://git-lfs")) {
		return nil, errors.Errorf("%s is a Git LFS pointer; run git lfs pull", name)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), errors.WithStack(err)
}

func (f folder) readJSON(name string, into any) error {
	data, err := f.read(name)
	if err != nil {
		return err
	}
	return errors.Wrapf(json.Unmarshal(data, into), "%s is damaged, or of another kind", name)
}

type tokenizerFile struct {
	AddedTokens   []added.Token `json:"added_tokens"`
	Normalizer    json.RawMessage
	PreTokenizer  json.RawMessage `json:"pre_tokenizer"`
	Model         json.RawMessage
	PostProcessor json.RawMessage `json:"post_processor"`
	Decoder       json.RawMessage
}

func (file *tokenizerFile) build() (*Tokenizer, error) {
	t := new(Tokenizer)
	var err error
	if err = t.normalizer.Read(file.Normalizer); err != nil {
		return nil, errors.WithMessage(err, "normalizer")
	}
	if err = t.splitter.Read(file.PreTokenizer); err != nil {
		return nil, errors.WithMessage(err, "pre_tokenizer")
	}
	if t.template, err = template.Read(file.PostProcessor); err != nil {
		return nil, errors.WithMessage(err, "post_processor")
	}
	if t.decoder, err = decode.Read(file.Decoder); err != nil {
		return nil, errors.WithMessage(err, "decoder")
	}
	if t.model, err = subword.Read(file.Model); err != nil {
		return nil, errors.WithMessage(err, "model")
	}
	t.added = added.New(file.AddedTokens, t.model, &t.normalizer)
	return t, nil
}
