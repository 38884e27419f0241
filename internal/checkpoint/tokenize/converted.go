package tokenize

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/spm"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/subword"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
)

// These are parts of the classes whose vocabularies come from SentencePiece.

// An arrangement puts a model's pieces in the order of the network's ids, with those that the class adds.
type arrangement func(c *config, pieces []spm.Piece, spelling func(name string) string) []spm.Piece

func piecesOf(texts ...string) []spm.Piece {
	pieces := make([]spm.Piece, len(texts))
	for i, text := range texts {
		pieces[i].Text = text
	}
	return pieces
}

// arrangeFairseq has four tokens in the place of the model's first three, and the languages and the mask at the end.
func arrangeFairseq(first string, languages []string) arrangement {
	return func(_ *config, pieces []spm.Piece, of func(string) string) []spm.Piece {
		return slices.Concat(piecesOf(of(first), of(pad), of(eos), of(unknown)), pieces[min(3, len(pieces)):], piecesOf(languages...), piecesOf(of(mask)))
	}
}

func arrangeNLLB(_ *config, pieces []spm.Piece, of func(string) string) []spm.Piece {
	first := []string{of(bos), of(pad), of(eos), of(unknown)}
	return append(piecesOf(first...), slices.DeleteFunc(pieces, func(p spm.Piece) bool { return slices.Contains(first, p.Text) })...)
}

func arrangeCamembert(_ *config, pieces []spm.Piece, of func(string) string) []spm.Piece {
	first := append(piecesOf("<s>NOTUSED", of(pad), "</s>NOTUSED", of(unknown)), spm.Piece{Text: "<unk>NOTUSED", Score: -100})
	return slices.Concat(first, pieces[1:], piecesOf(of(mask)))
}

func arrangeT5(c *config, pieces []spm.Piece, _ func(string) string) []spm.Piece {
	sentinels := piecesOf(c.sentinels()...)
	slices.Reverse(sentinels)
	return append(pieces, sentinels...)
}

// sentinels are the tokens that stand for the gaps in one of T5's texts.
func (c *config) sentinels() []string {
	tokens := make([]string, c.Sentinels)
	for i := range tokens {
		tokens[i] = fmt.Sprintf("<extra_id_%d>", i)
	}
	return tokens
}

func listSentinels(c *config) []string {
	if slices.ContainsFunc(c.special.additional, func(t givenToken) bool { return strings.Contains(t.Content, "<extra_id_") }) {
		return nil
	}
	return c.sentinels()
}

func sequence(normalizers ...part) part {
	return part{"type": "Sequence", "normalizers": slices.DeleteFunc(normalizers, func(p part) bool { return p == nil })}
}

// replace is a normaliser or a decoder, of a "String" or a "Regex".
func replace(kind, pattern, content string) part {
	return part{"type": "Replace", "pattern": part{kind: pattern}, "content": content}
}

func metaspaceOf(scheme string) part {
	return part{"type": "Metaspace", "replacement": spm.Space, "prepend_scheme": scheme}
}

func inTurn(preTokenizers ...part) part {
	return part{"type": "Sequence", "pretokenizers": preTokenizers}
}

// wordsByScores cuts at white space, and gives each word its mark.
func wordsByScores(normalizer, metaspace part, unknownID int32) recipe {
	return recipe{
		normalizer:   normalizer,
		preTokenizer: inTurn(part{"type": "WhitespaceSplit"}, metaspace),
		model:        subword.Options{Type: "Unigram", UnknownID: &unknownID, ExactScores: true},
		decoder:      metaspace,
	}
}

func buildXLMR(c *config, f *tokenizerFile) recipe {
	return wordsByScores(precompiled(f), metaspace(c), 3)
}

func buildT5(_ *config, f *tokenizerFile) recipe {
	return wordsByScores(precompiled(f), metaspaceOf("always"), 2)
}

func buildMBart(*config, *tokenizerFile) recipe {
	return wordsByScores(nil, metaspaceOf("always"), 3)
}

// buildAlbert lowers the case and drops accents whatever the settings say, as Python does.
func buildAlbert(c *config, _ *tokenizerFile) recipe {
	steps := []part{replace("String", "``", `"`), replace("String", "''", `"`), {"type": "NFKD"}, {"type": "StripAccents"}, {"type": "Lowercase"}, replace("Regex", ` {2,}`, " ")}
	if !c.KeepAccents {
		steps = append(steps, part{"type": "NFKD"}, part{"type": "StripAccents"})
	}
	if c.Lowercase.or(true) {
		steps = append(steps, part{"type": "Lowercase"})
	}
	return wordsByScores(sequence(steps...), metaspace(c), 1)
}

func buildMBart50(_ *config, f *tokenizerFile) recipe {
	return recipe{
		normalizer:   sequence(precompiled(f), replace("Regex", ` {2,}`, " ")),
		preTokenizer: metaspaceOf("always"),
		model:        subword.Options{Type: "Unigram", UnknownID: new(int32(3)), ExactScores: true},
		decoder:      metaspaceOf("always"),
	}
}

func buildNLLB(c *config, f *tokenizerFile) recipe {
	r := buildMBart50(c, f)
	r.model = subword.Options{Type: "BPE", UnknownToken: new(c.special.named[unknown].Content), FuseUnknown: true}
	if precompiled(f) == nil {
		r.normalizer = nil
	}
	return r
}

var singleSpaces, stripRight = replace("Regex", `\s{2,}|[\n\r\t]`, " "), part{"type": "Strip", "strip_right": true}

func buildCamembert(c *config, _ *tokenizerFile) recipe {
	return recipe{
		normalizer:   sequence(singleSpaces, stripRight),
		preTokenizer: metaspace(c),
		model:        subword.Options{Type: "Unigram", UnknownPiece: new(c.special.named[unknown].Content), UnknownID: new(int32(0)), ExactScores: true},
		decoder:      metaspace(c),
	}
}

func buildDebertaV2(c *config, _ *tokenizerFile) recipe {
	var lower part
	if c.Lowercase.or(false) {
		lower = part{"type": "Lowercase"}
	}
	marks := metaspaceOf("first")
	if c.AddPrefixSpace.or(true) {
		marks = metaspaceOf("always")
	}
	r := recipe{
		normalizer:   sequence(lower, singleSpaces, part{"type": "NFC"}, stripRight),
		preTokenizer: marks,
		model:        subword.Options{Type: "Unigram", UnknownPiece: new(c.special.named[unknown].Content), UnknownID: &c.UnknownID, ExactScores: true},
		decoder:      marks,
	}
	if c.SplitsPunctuation {
		r.preTokenizer = inTurn(part{"type": "Punctuation"}, marks)
	}
	return r
}

// frameT5 ends each text.
func frameT5(_ *config, id func(string) int) template.Template {
	end := template.Item{Special: true, ID: id(eos)}
	pair := template.Layout{{ID: 0}, end, {ID: 1}, end}
	return template.Template{Single: pair[:2], Pair: pair}
}

func frameSigLIP(c *config, id func(string) int) template.Template {
	t := template.Wrap(nil, []int{id(eos)})
	t.EndsOnce = true
	return t
}

func frameMarian(_ *config, id func(string) int) template.Template {
	return template.Around(nil, []int{id(eos)})
}
