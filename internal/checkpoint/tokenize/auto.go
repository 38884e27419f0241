package tokenizer

import (
	"encoding/json"
	"slices"

	"github.com/pkg/errors"
)

// LoadAuto is [Load] as transformers' AutoTokenizer does it, which is what its pipelines use. For the
// classes of BERT, MPNet, RoBERTa, XLM-R, GPT-2, Llama and Qwen2, that lets tokenizer_config.json overrule
// tokenizer.json on case, accents and spaces, and for the last three on added tokens. The two agree for most checkpoints.
func LoadAuto(dir string) (*Tokenizer, error) {
	t, err := folder(dir).load(folder(dir).overrule)
	return t, errors.WithMessagef(err, "tokenizer: load %q", dir)
}

// part is a component of a tokenizer.json.
type part = map[string]any

func set(to *json.RawMessage, p part) { *to, _ = json.Marshal(p) }

// overrule replaces the parts of a file that the folder's class of tokenizer builds for itself.
func (f folder) overrule(file *tokenizerFile) error {
	class, err := f.readClass()
	if err != nil {
		return err
	}
	if _, ok := decoderClasses[classKey(class)]; ok {
		return f.overruleDecoder(file, classKey(class))
	}
	kind, known := styles[classKey(class)]
	isXLMR := classKey(class) == "xlmroberta"
	if !known && !isXLMR {
		return nil
	}
	s := settings{Lowercase: true, Chinese: true, TrimOffsets: true, AddPrefixSpace: isXLMR}
	if err := f.readOptional("tokenizer_config.json", &s); err != nil {
		return err
	}
	switch {
	case isXLMR:
		var steps struct{ Normalizers []part }
		_ = json.Unmarshal(file.Normalizer, &steps) // Building the file reports a mistake.
		if i := slices.IndexFunc(steps.Normalizers, func(p part) bool { return p["type"] == "Precompiled" }); i >= 0 {
			set(&file.Normalizer, steps.Normalizers[i])
		}
		scheme := map[bool]string{true: "always", false: "never"}[s.AddPrefixSpace]
		set(&file.PreTokenizer, part{"type": "Sequence", "pretokenizers": []part{
			{"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme},
		}})
	case kind == bert || kind == mpnet:
		set(&file.Normalizer, part{
			"type": "BertNormalizer", "lowercase": s.Lowercase, "strip_accents": s.StripAccents, "handle_chinese_chars": s.Chinese,
		})
	case kind == roberta:
		set(&file.PreTokenizer, part{"type": "ByteLevel", "add_prefix_space": s.AddPrefixSpace})
		var last part
		if json.Unmarshal(file.PostProcessor, &last) == nil && last["type"] == "RobertaProcessing" {
			last["add_prefix_space"], last["trim_offsets"] = s.AddPrefixSpace, s.TrimOffsets
			set(&file.PostProcessor, last)
		}
	}
	return nil
}
