package tokenize

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/added"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/decode"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/subword"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
)

const howToConvert = "write a tokenizer.json in Python, with AutoTokenizer.from_pretrained(name).save_pretrained(folder)"

// Present reports whether a folder has a file from which a tokenizer can be built.
func Present(folder *checkpoint.Folder) bool {
	if slices.ContainsFunc([]string{checkpoint.TokenizerFile, checkpoint.WordsFile, checkpoint.PiecesFile}, folder.Has) {
		return true
	} else if !slices.ContainsFunc(checkpoint.SentencePieceFiles, folder.Has) {
		return false
	}
	// A SentencePiece model is of use only with a class that we know. Load reports damaged settings.
	c, err := readConfig(folder, new(tokenizerFile))
	if err != nil {
		return true
	}
	class, _, err := chooseClass(folder, c)
	return err != nil || class.modelFile(folder) != ""
}

// LoadPlain builds a tokenizer with no settings, from tokenizer.json alone if the folder has one.
func LoadPlain(folder *checkpoint.Folder) (*Tokenizer, error) {
	if !folder.Has(checkpoint.TokenizerFile) {
		t, err := Load(folder)
		if err == nil {
			t.Settings = Settings{}
		}
		return t, err
	}
	file, err := readFile(folder)
	if err != nil {
		return nil, err
	}
	return file.build(file.addedTokens())
}

// tokenizerFile is a tokenizer.json, or what stands in for one.
type tokenizerFile struct {
	name string   // of the file that has the vocabulary
	runs *running // stands in for the normaliser, the pre-tokenizer and the model

	AddedTokens []struct {
		ID int
		added.Token
	} `json:"added_tokens"`
	Normalizer    json.RawMessage
	PreTokenizer  json.RawMessage `json:"pre_tokenizer"`
	Model         subword.Spec
	PostProcessor json.RawMessage `json:"post_processor"`
	Decoder       json.RawMessage
	Truncation    struct {
		Direction string
		MaxLength int `json:"max_length"`
	}
	Padding struct {
		Token     string `json:"pad_token"`
		Direction string
	}
}

// readFile returns an empty file for a folder that has only an older vocabulary.
func readFile(folder *checkpoint.Folder) (*tokenizerFile, error) {
	if !slices.ContainsFunc(checkpoint.SentencePieceFiles, folder.Has) && !Present(folder) {
		return nil, cmp.Or(folder.CheckNotGGUF(), errors.New("the folder has no tokenizer.json, vocab.txt, vocab.json or SentencePiece model; "+howToConvert))
	}
	file := &tokenizerFile{name: checkpoint.TokenizerFile}
	_, err := folder.ReadJSON(file.name, file)
	return file, err
}

func (file *tokenizerFile) addedTokens() (tokens []added.Token) {
	for _, t := range file.AddedTokens {
		tokens = append(tokens, t.Token)
	}
	return tokens
}

func (file *tokenizerFile) build(batches ...[]added.Token) (_ *Tokenizer, err error) {
	defer func() { err = errors.WithMessage(err, file.name) }()
	t := &Tokenizer{readers: new(sync.Pool)}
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
	if file.runs != nil {
		err = file.runs.build(t)
	} else {
		t.model, err = file.Model.Build()
	}
	if err != nil {
		return nil, errors.WithMessage(err, "model")
	}
	if file.name == checkpoint.WordsFile && t.model.Unknown < 0 {
		return nil, errors.Errorf("it has no line %q; set unk_token in %s to its unknown token", *file.Model.UnknownToken, checkpoint.TokenizerConfigFile)
	}
	t.added = added.New(t.model, &t.normalizer, batches...)
	return t, nil
}
