package tokenize

import (
	"encoding/json"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/added"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/decode"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/spm"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/subword"
)

// transformers uses a SentencePiece model in two ways. Most classes convert it: they take its pieces
// for a model of Python's tokenizers, and build the rest as they do from a tokenizer.json. Those of
// Marian, M2M-100 and SigLIP run it: SentencePiece itself normalises a text and finds its pieces.

// modelFile returns the name of the SentencePiece model that the class would read, or "".
func (k class) modelFile(folder *checkpoint.Folder) string {
	switch {
	case !slices.Contains(checkpoint.SentencePieceFiles, k.vocabulary):
		return ""
	case k.run == nil && folder.Has(checkpoint.LlamaModelFile):
		return checkpoint.LlamaModelFile
	case folder.Has(k.vocabulary):
		return k.vocabulary
	}
	return ""
}

// readModel reads the class's SentencePiece model, and returns the class that builds on it.
func (file *tokenizerFile) readModel(folder *checkpoint.Folder, k class, c *config) (class, error) {
	name := k.modelFile(folder)
	if name == "" {
		return k, errors.Errorf("this class of tokenizer needs %s, and the folder has none; copy it from the checkpoint", k.vocabulary)
	}
	data, err := folder.ReadFile(name)
	if err != nil {
		return k, err
	}
	m, err := spm.Read(data)
	if err != nil {
		return k, errors.WithMessage(err, name)
	}
	if k.run != nil {
		*file = tokenizerFile{name: name}
		file.runs, err = k.run(folder, c, m)
		return k, err
	}
	file.name = name
	return file.convert(m, k, c), nil
}

func (file *tokenizerFile) convert(m *spm.Model, k class, c *config) class {
	c.UnknownID, c.special.additional = m.UnknownID, []givenToken{}
	for _, piece := range m.Pieces {
		if piece.Kind == spm.Control || piece.Kind == spm.UserDefined {
			token := added.Token{Content: piece.Text, Special: piece.Kind == spm.Control}
			c.special.additional = append(c.special.additional, givenToken{Token: token, Normalized: new(false)})
		}
	}
	if len(m.Charsmap) > 0 {
		file.Normalizer, _ = json.Marshal(part{"type": "Precompiled", "precompiled_charsmap": m.Charsmap})
	}
	file.Model.Pieces = m.Pieces
	if k.arrange != nil {
		file.Model.Pieces = k.arrange(c, m.Pieces, func(name string) string { return c.spellingOr(name, k.defaults[name]) })
	}
	if k.build == nil {
		k.defaults = map[string]string{bos: m.Bos, eos: m.Eos, unknown: m.UnknownText}
		k.build = func(c *config, f *tokenizerFile) recipe { return buildAnyModel(c, f, m) }
	}
	return k
}

// buildAnyModel is for a folder with no class of its own. Python puts no space before a text, whatever the model says.
func buildAnyModel(c *config, f *tokenizerFile, m *spm.Model) recipe {
	r := recipe{
		normalizer: sequence(precompiled(f), replace("String", " ", spm.Space)),
		model:      subword.Options{Type: "Unigram", UnknownID: &m.UnknownID, ByteFallback: m.ByteFallback},
		decoder:    replace("String", spm.Space, " "),
	}
	if m.ByteFallback {
		r.decoder = decodePieces()
	}
	if m.Merges {
		r.model = subword.Options{Type: "BPE", UnknownToken: &m.UnknownText, FuseUnknown: true, ByteFallback: m.ByteFallback}
		known := map[string]bool{"": true}
		for _, piece := range m.Pieces {
			known[piece.Text] = true
		}
		for id, t := range c.Added { // An added token may take the place of a spare piece.
			if 0 <= id && id < len(m.Pieces) && !known[t.Content] {
				m.Pieces[id].Text = t.Content
			}
		}
	}
	return r
}

// A running is a model that a class runs.
type running struct {
	*spm.Model
	subword.Renumbering
	sigLIP, lowers bool
}

func (r *running) build(t *Tokenizer) (err error) {
	if r.SpaceFollows || r.Unmarked || r.Denormalizes {
		return errors.New("treat_whitespace_as_suffix, escape_whitespaces=false and denormalization rules are not supported")
	}
	if r.sigLIP {
		t.normalizer.AddSigLIP(r.lowers)
	}
	if err := t.normalizer.AddSentencePiece(r.Model, r.sigLIP); err != nil {
		return err
	}
	if subword.StartsWords(r.Model) {
		t.splitter.AddWordsFrom(spm.Space)
	}
	if t.model, err = subword.SentencePiece(r.Model, r.Renumbering); err != nil {
		return err
	}
	if r.sigLIP { // Python encodes each text after this one, and drops its tokens.
		var before subword.Scratch
		t.model.Tokenize(&before, nil, []byte(spm.Space+r.Unknown))
		t.firstScore = before.Score
	}
	t.decoder = decode.SentencePiece(r.Model, isSpace)
	return nil
}

// withAdded lets added tokens keep the ids that the settings give them.
func (r *running) withAdded(c *config) *running {
	if r.More == nil {
		r.More = map[string]int32{}
	}
	for id, t := range c.Added {
		if t.Content != "" {
			r.More[t.Content] = int32(id)
		}
	}
	return r
}

func readIDs(folder *checkpoint.Folder, name string) (ids map[string]int32, err error) {
	if found, err := folder.ReadJSON(name, &ids); err != nil {
		return nil, err
	} else if !found || len(ids) == 0 {
		return nil, errors.Errorf("this class of tokenizer needs %s, and the folder's is missing or empty; copy it from the checkpoint", name)
	}
	return ids, nil
}

func runMarian(folder *checkpoint.Folder, c *config, m *spm.Model) (_ *running, err error) {
	r := &running{Model: m}
	r.Unknown = c.spellingOr(unknown, "<unk>")
	if r.IDs, err = readIDs(folder, checkpoint.PiecesFile); err == nil && c.SeparateVocabularies {
		r.Decoded, err = readIDs(folder, checkpoint.TargetPiecesFile)
	}
	return r.withAdded(c), err
}

func runM2M(folder *checkpoint.Folder, c *config, m *spm.Model) (_ *running, err error) {
	codes, ok := m2mLanguages[c.LanguageCodes]
	if !ok {
		return nil, errors.Errorf(`language_codes is %.40q; set it to "m2m100" or "wmt21" in %s`, c.LanguageCodes, checkpoint.TokenizerConfigFile)
	}
	r := &running{Model: m}
	r.Unknown, r.More = c.spellingOr(unknown, "<unk>"), map[string]int32{}
	r.IDs, err = readIDs(folder, checkpoint.PiecesFile)
	for i, code := range codes {
		r.More["__"+code+"__"] = int32(len(r.IDs) + i)
	}
	return r.withAdded(c), err
}

func runSigLIP(_ *checkpoint.Folder, c *config, m *spm.Model) (*running, error) {
	r := &running{Model: m, sigLIP: true, lowers: c.Lowercase.or(true)}
	r.Unknown = c.spellingOr(unknown, "<unk>")
	return r.withAdded(c), nil
}
