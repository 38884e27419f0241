package tokenize

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
)

// readVocabulary fills in the model of a folder that has no tokenizer.json, and returns the class that reads it.
func (file *tokenizerFile) readVocabulary(folder *checkpoint.Folder, k class, c *config, name string) (class, error) {
	if name == "" && folder.Has(checkpoint.WordsFile) {
		k = classes[slices.IndexFunc(classes, func(k class) bool { return k.vocabulary == checkpoint.WordsFile })]
	}
	switch {
	case k.vocabulary == checkpoint.WordsFile:
		return k, file.readWords(folder)
	case k.vocabulary == checkpoint.PiecesFile:
		return k, file.readPieces(folder)
	case k.modelFile(folder) != "", k.run != nil, k.build != nil && k.vocabulary != "":
		return file.readModel(folder, k, c)
	case name == "" && !folder.Has(checkpoint.PiecesFile):
		return k, errors.Errorf("a SentencePiece model does not say how it is used; set tokenizer_class in %s", checkpoint.TokenizerConfigFile)
	case name == "":
		return k, errors.New(`vocab.json could be GPT-2's or RoBERTa's; set model_type in config.json to "gpt2" or "roberta"`)
	}
	return k, errors.Errorf("%.60q is supported only with a tokenizer.json; %s", name, howToConvert)
}

func (file *tokenizerFile) readWords(folder *checkpoint.Folder) error {
	lines, err := readLines(folder, checkpoint.WordsFile)
	file.name, file.Model.IDs = checkpoint.WordsFile, make(map[string]int32, len(lines))
	for id, token := range lines {
		file.Model.IDs[token] = int32(id)
	}
	return err
}

func (file *tokenizerFile) readPieces(folder *checkpoint.Folder) error {
	if found, err := folder.ReadJSON(checkpoint.PiecesFile, &file.Model.IDs); err != nil {
		return err
	} else if !found {
		return errors.Errorf("this class of tokenizer needs %s; %s", checkpoint.PiecesFile, howToConvert)
	}
	lines, err := readLines(folder, checkpoint.MergesFile)
	for len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	file.name, file.Model.MergeLines = checkpoint.PiecesFile+" and "+checkpoint.MergesFile, lines
	return err
}

func readLines(folder *checkpoint.Folder, name string) ([]string, error) {
	data, err := folder.ReadFile(name)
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
