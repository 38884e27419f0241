package tokenize

import (
	"encoding/json"
	"slices"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/subword"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/template"
)

// class is one of transformers' classes of tokenizer. Most take only the vocabulary from tokenizer.json, and
// build the rest. The zero value takes the file whole.
type class struct {
	names      []string // as tokenizer_class has them, without "Tokenizer" or "Fast"
	modelTypes []string // that have this class unless the folder names another
	insistent  []string // the model types that have it even then

	typed    bool // The model gets token types.
	padsLeft bool
	defaults map[string]string // of the named tokens
	extra    []string          // the default of the other special tokens
	// maskTakesSpace and resetsSpecial change the flags of special tokens.
	maskTakesSpace, resetsSpecial bool

	vocabulary string                    // the file that serves if there is no tokenizer.json
	suits      func(*tokenizerFile) bool // If it does not, Python's result is garbage, and the file is taken whole.
	build      func(*config, *tokenizerFile) recipe
	// frame is the post-processor, given the ids of the named tokens. If it is nil, the file's is kept.
	frame func(c *config, id func(name string) int) template.Template
}

// recipe is what a class puts in the place of a file's parts.
type recipe struct {
	normalizer, preTokenizer, decoder part
	model                             subword.Options
}

// part is a component of a tokenizer.json.
type part = map[string]any

const endOfText = "<|endoftext|>"

var (
	bertTokens    = map[string]string{unknown: "[UNK]", sep: "[SEP]", pad: "[PAD]", cls: "[CLS]", mask: "[MASK]"}
	robertaTokens = map[string]string{bos: "<s>", eos: "</s>", unknown: "<unk>", sep: "</s>", pad: "<pad>", cls: "<s>", mask: "<mask>"}
)

// classes follows transformers 5.9. A class that is not here takes the file whole, as the first row does.
var classes = []class{
	{
		names:     []string{"PreTrained", "TokenizersBackend"},
		insistent: []string{"mistral", "mixtral", "ministral", "modernbert", "phi3", "phimoe", "granite", "granitemoe", "olmo3", "glm", "glm4", "deepseek_v2", "deepseek_v3", "nemotron", "jamba"},
	},
	{
		names:      []string{"Bert", "Electra", "MobileBert", "SqueezeBert", "ConvBert", "LayoutLM"},
		modelTypes: []string{"bert", "distilbert", "electra", "mobilebert", "squeezebert", "convbert", "layoutlm", "ernie", "megatron-bert", "nomic_bert"},
		typed:      true, defaults: bertTokens,
		vocabulary: checkpoint.WordsFile, suits: hasWords, build: buildBert, frame: frameBert,
	},
	{
		names: []string{"DistilBert"}, defaults: bertTokens,
		vocabulary: checkpoint.WordsFile, suits: hasWords, build: buildBert, frame: frameBert,
	},
	{
		names: []string{"MPNet"}, modelTypes: []string{"mpnet"}, maskTakesSpace: true,
		defaults:   map[string]string{bos: "<s>", eos: "</s>", unknown: "[UNK]", sep: "</s>", pad: "<pad>", cls: "<s>", mask: "<mask>"},
		vocabulary: checkpoint.WordsFile, suits: hasWords, build: buildBert, frame: frameMPNet,
	},
	{
		names:      []string{"Roberta", "Bart", "Longformer", "LED", "Mvp"},
		modelTypes: []string{"roberta", "roberta-prelayernorm", "bart", "longformer", "led", "mvp", "data2vec-text", "ibert"},
		defaults:   robertaTokens,
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildGPT2, frame: frameRoberta,
	},
	{
		names: []string{"XLMRoberta"}, modelTypes: []string{"xlm-roberta", "xlm-roberta-xl", "xmod"}, defaults: robertaTokens,
		suits: hasScores, build: buildXLMR, frame: frameXLMR,
	},
	{
		names: []string{"Camembert"}, modelTypes: []string{"camembert"}, maskTakesSpace: true,
		defaults: robertaTokens, extra: []string{"<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"},
		suits: hasScores, build: buildCamembert, frame: frameXLMR,
	},
	{
		names: []string{"GPT2"}, modelTypes: []string{"gpt2", "gpt_neo", "gptj", "gpt_bigcode", "opt", "phi", "starcoder2", "codegen"},
		defaults:   map[string]string{bos: endOfText, eos: endOfText, unknown: endOfText, pad: ""},
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildGPT2,
	},
	{
		names: []string{"Qwen2"}, modelTypes: []string{"qwen2_moe", "qwen3", "qwen3_moe", "qwen3_next"}, insistent: []string{"qwen2"},
		defaults: map[string]string{eos: endOfText, unknown: endOfText, pad: endOfText}, resetsSpecial: true,
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildQwen2,
	},
	{
		names:    []string{"Llama"},
		defaults: map[string]string{bos: "<s>", eos: "</s>", unknown: "<unk>"},
		suits:    hasMergesOfCharacters, build: buildLlama, padsLeft: true,
	},
	{
		names: []string{"Gemma"}, modelTypes: []string{"gemma", "gemma2", "gemma3", "gemma3_text", "gemma3n", "gemma3n_text"},
		defaults: map[string]string{bos: "<bos>", eos: "<eos>", unknown: "<unk>", pad: "<pad>", mask: "<mask>"},
		suits:    hasMergesOfCharacters, build: buildGemma, padsLeft: true,
	},
	{
		// Of these, only the token types are known.
		names:      []string{"Deberta", "DebertaV2", "FNet", "DPRQuestionEncoder", "DPRContextEncoder"},
		modelTypes: []string{"deberta", "deberta-v2", "fnet", "dpr"}, typed: true,
	},
}

func hasWords(f *tokenizerFile) bool {
	return f.Model.Kind() == "WordPiece" || f.Model.Kind() == "WordLevel" || f.Model.Prefix == "##"
}

func hasScores(f *tokenizerFile) bool { return f.Model.Kind() == "Unigram" }
func hasMerges(f *tokenizerFile) bool { return f.Model.Kind() == "BPE" }

// hasMergesOfCharacters is false for a byte-level vocabulary. Some checkpoints name Llama's class for one,
// and that class then loses every space.
func hasMergesOfCharacters(f *tokenizerFile) bool {
	var decoder struct{ Type string }
	_ = json.Unmarshal(f.Decoder, &decoder) // The class replaces a damaged one.
	return hasMerges(f) && decoder.Type != "ByteLevel"
}

func buildBert(c *config, _ *tokenizerFile) recipe {
	return recipe{
		normalizer:   part{"type": "BertNormalizer", "lowercase": c.Lowercase, "strip_accents": c.StripAccents, "handle_chinese_chars": c.Chinese},
		preTokenizer: part{"type": "BertPreTokenizer"},
		model:        subword.Options{Type: "WordPiece", UnknownToken: new(c.special.named[unknown].Content), Prefix: "##"},
		decoder:      part{"type": "WordPiece"},
	}
}

func frameBert(_ *config, id func(string) int) template.Template {
	return template.Bert(id(cls), id(sep))
}

func frameMPNet(_ *config, id func(string) int) template.Template {
	return template.Roberta(id(cls), id(sep), 1)
}

func buildGPT2(c *config, _ *tokenizerFile) recipe {
	return recipe{
		preTokenizer: part{"type": "ByteLevel", "add_prefix_space": c.AddPrefixSpace.or(false)},
		model:        subword.Options{Type: "BPE"},
		decoder:      part{"type": "ByteLevel"},
	}
}

func frameRoberta(c *config, id func(string) int) template.Template {
	t := template.Roberta(id(cls), id(sep), 0)
	if c.TrimOffsets {
		t.Trims = []template.Trim{{KeepPrefixSpace: c.AddPrefixSpace.or(false)}}
	}
	return t
}

func metaspace(c *config) part {
	scheme := "never"
	if c.AddPrefixSpace.or(true) {
		scheme = "always"
	}
	return part{"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme}
}

// precompiled returns the SentencePiece rules among a file's normalisers, or nil.
func precompiled(f *tokenizerFile) part {
	var only part
	var sequence struct{ Normalizers []part }
	_, _ = json.Unmarshal(f.Normalizer, &only), json.Unmarshal(f.Normalizer, &sequence) // The class drops any other.
	steps := append(sequence.Normalizers, only)
	if i := slices.IndexFunc(steps, func(p part) bool { return p["type"] == "Precompiled" }); i >= 0 {
		return steps[i]
	}
	return nil
}

func buildXLMR(c *config, f *tokenizerFile) recipe {
	return recipe{
		normalizer:   precompiled(f),
		preTokenizer: part{"type": "Sequence", "pretokenizers": []part{{"type": "WhitespaceSplit"}, metaspace(c)}},
		model:        subword.Options{Type: "Unigram", UnknownID: new(int32(3)), ExactScores: true},
		decoder:      metaspace(c),
	}
}

func frameXLMR(_ *config, id func(string) int) template.Template {
	return template.Roberta(id(bos), id(eos), 0)
}

func buildCamembert(c *config, _ *tokenizerFile) recipe {
	return recipe{
		normalizer: part{"type": "Sequence", "normalizers": []part{
			{"type": "Replace", "pattern": part{"Regex": `\s{2,}|[\n\r\t]`}, "content": " "}, {"type": "Strip", "strip_right": true},
		}},
		preTokenizer: metaspace(c),
		model:        subword.Options{Type: "Unigram", UnknownPiece: new(c.special.named[unknown].Content), ExactScores: true},
		decoder:      metaspace(c),
	}
}

func buildQwen2(c *config, _ *tokenizerFile) recipe {
	const words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	return recipe{
		normalizer: part{"type": "NFC"},
		preTokenizer: part{"type": "Sequence", "pretokenizers": []part{
			{"type": "Split", "pattern": part{"Regex": words}, "behavior": "Isolated"},
			{"type": "ByteLevel", "add_prefix_space": c.AddPrefixSpace.or(false), "use_regex": false},
		}},
		model:   subword.Options{Type: "BPE"},
		decoder: part{"type": "ByteLevel"},
	}
}

// decodePieces undoes SentencePiece's spelling of spaces and bytes.
func decodePieces(then ...part) part {
	steps := []part{{"type": "Replace", "pattern": part{"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"}}
	return part{"type": "Sequence", "decoders": append(steps, then...)}
}

func buildLlama(c *config, _ *tokenizerFile) recipe {
	scheme, decoder := "first", decodePieces(part{"type": "Strip", "content": " ", "start": 1})
	if c.AddPrefixSpace == "false" {
		scheme, decoder = "never", decodePieces()
	} else if c.Legacy {
		scheme = "always"
	}
	return recipe{
		preTokenizer: part{"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": false},
		model:        subword.Options{Type: "BPE", ByteFallback: true},
		decoder:      decoder,
	}
}

// buildGemma leaves out the class's split at spaces, since the normaliser leaves none.
func buildGemma(c *config, _ *tokenizerFile) recipe {
	return recipe{
		normalizer: part{"type": "Replace", "pattern": part{"String": " "}, "content": "▁"},
		model:      subword.Options{Type: "BPE", UnknownToken: new(c.special.named[unknown].Content), FuseUnknown: true, ByteFallback: true},
		decoder:    decodePieces(),
	}
}
