package tokenizer

import (
	"encoding/json"
	"slices"

	"github.com/ndtorch/ndtorch/tokenizer/internal/added"
)

// decoderClass is a class of tokenizer that language models use.
type decoderClass struct {
	defaults settings
	// build sets all that the class does not take from the file. It is nil if the class takes the file whole.
	build func(file *tokenizerFile, s *settings)
}

var endOfText = namedToken{Content: "<|endoftext|>"}

var decoderClasses = map[string]decoderClass{
	"pretrained":        {},
	"tokenizersbackend": {},
	"gpt2": {settings{Unknown: endOfText, Bos: endOfText, Eos: endOfText}, func(file *tokenizerFile, s *settings) {
		file.Normalizer = nil
		set(&file.PreTokenizer, part{"type": "ByteLevel", "add_prefix_space": s.AddPrefixSpace})
		set(&file.Decoder, part{"type": "ByteLevel"})
	}},
	"qwen2": {settings{Unknown: endOfText, Eos: endOfText, Pad: endOfText}, func(file *tokenizerFile, s *settings) {
		const words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
		set(&file.Normalizer, part{"type": "NFC"})
		set(&file.PreTokenizer, part{"type": "Sequence", "pretokenizers": []part{
			{"type": "Split", "pattern": part{"Regex": words}, "behavior": "Isolated"},
			{"type": "ByteLevel", "add_prefix_space": s.AddPrefixSpace, "use_regex": false},
		}})
		set(&file.Decoder, part{"type": "ByteLevel"})
	}},
	"llama": {
		settings{Unknown: namedToken{Content: "<unk>"}, Bos: namedToken{Content: "<s>"}, Eos: namedToken{Content: "</s>"}, AddPrefixSpace: true},
		func(file *tokenizerFile, s *settings) {
			scheme := "never"
			steps := []part{{"type": "Replace", "pattern": part{"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"}}
			if s.AddPrefixSpace {
				scheme = map[bool]string{true: "always", false: "first"}[s.Legacy]
				steps = append(steps, part{"type": "Strip", "content": " ", "start": 1})
			}
			file.Normalizer = nil
			set(&file.PreTokenizer, part{"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": false})
			set(&file.Decoder, part{"type": "Sequence", "decoders": steps})
		},
	},
}

// overruleDecoder leaves the post-processor alone: beside a tokenizer.json, transformers ignores add_bos_token.
func (f folder) overruleDecoder(file *tokenizerFile, key string) error {
	var model struct{ Vocab, Merges json.RawMessage }
	var decoder struct{ Type string }
	_, _ = json.Unmarshal(file.Model, &model), json.Unmarshal(file.Decoder, &decoder) // Building the file reports a mistake.
	class := decoderClasses[key]
	// Some checkpoints name Llama's class for a byte-level vocabulary, with which that class loses every space.
	if model.Merges == nil || key == "llama" && decoder.Type == "ByteLevel" {
		class = decoderClass{}
	}
	s := class.defaults
	listed, err := f.readInto(&s)
	if err != nil {
		return err
	}
	if class.build != nil {
		class.build(file, &s)
		set(&file.Model, part{"type": "BPE", "vocab": model.Vocab, "merges": model.Merges, "byte_fallback": key == "llama"})
		if listed {
			file.AddedTokens = nil
		}
	}
	for _, token := range s.addedTokens() {
		switch i := slices.IndexFunc(file.AddedTokens, func(t added.Token) bool { return t.Content == token.Content }); {
		case i < 0:
			file.AddedTokens = append(file.AddedTokens, token)
		case listed:
			file.AddedTokens[i] = token
		case s.named().has(token.Content):
			file.AddedTokens[i].Special = true
		}
	}
	return nil
}
