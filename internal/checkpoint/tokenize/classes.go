package tokenize

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/pattern"
	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize/internal/spm"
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
	trimsEnd bool // A decoded text loses the white space at its end.
	limit    int  // the default of model_max_length
	marking  *marking

	defaults map[string]string      // of the named tokens
	extra    []string               // the default of the other special tokens
	lists    func(*config) []string // more of those, unless tokenizer_config.json lists them
	// These change the flags of special tokens.
	maskTakesSpace, maskIsNormalized, resetsSpecial bool

	vocabulary string // the file that serves if there is no tokenizer.json
	// If that is a SentencePiece model, the class runs it, or else converts it and may arrange its pieces.
	run     func(*checkpoint.Folder, *config, *spm.Model) (*running, error)
	arrange arrangement

	suits func(*tokenizerFile) bool // If it does not, Python's result is garbage, and the file is taken whole.
	build func(*config, *tokenizerFile) recipe
	// frame is the post-processor, given the ids of the named tokens. If it is nil, the file's is kept.
	frame  func(c *config, id func(name string) int) template.Template
	finish func(*Tokenizer, *config, *tokenizerFile)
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
	debertaTokens = map[string]string{bos: "[CLS]", eos: "[SEP]", unknown: "[UNK]", sep: "[SEP]", pad: "[PAD]", cls: "[CLS]", mask: "[MASK]"}
	t5Tokens      = map[string]string{eos: "</s>", unknown: "<unk>", pad: "<pad>"}
	gemmaTokens   = map[string]string{bos: "<bos>", eos: "<eos>", unknown: "<unk>", pad: "<pad>", mask: "<mask>"}
	robertaTokens = map[string]string{bos: "<s>", eos: "</s>", unknown: "<unk>", sep: "</s>", pad: "<pad>", cls: "<s>", mask: "<mask>"}
)

// classes follows transformers 5.9. A class that is not here takes the file whole, as the first row does.
var classes = []class{
	{
		names: []string{"PreTrained", "TokenizersBackend"}, modelTypes: []string{"llama"}, vocabulary: checkpoint.LlamaModelFile,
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
		vocabulary: checkpoint.FairseqModelFile, arrange: arrangeFairseq(bos, nil), suits: hasScores, build: buildXLMR, frame: frameXLMR,
	},
	{
		names: []string{"Camembert"}, modelTypes: []string{"camembert"}, maskTakesSpace: true,
		defaults: robertaTokens, extra: []string{"<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"},
		vocabulary: checkpoint.FairseqModelFile, arrange: arrangeCamembert, suits: hasScores, build: buildCamembert, frame: frameXLMR,
	},
	{
		names: []string{"GPT2"}, modelTypes: []string{"gpt2", "gpt_neo", "gptj", "gpt_bigcode", "opt", "phi", "starcoder2", "codegen"},
		defaults:   map[string]string{bos: endOfText, eos: endOfText, unknown: endOfText, pad: ""},
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildGPT2,
	},
	{
		names: []string{"Qwen2"}, modelTypes: []string{"qwen2_moe", "qwen3", "qwen3_moe", "qwen3_next"}, insistent: []string{"qwen2"},
		defaults: map[string]string{eos: endOfText, unknown: endOfText, pad: endOfText}, resetsSpecial: true,
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildQwen(qwen2Words),
	},
	{
		names: []string{"Qwen3_5"}, modelTypes: []string{"qwen3_5", "qwen3_5_moe"},
		defaults:   map[string]string{eos: endOfText, unknown: endOfText, pad: endOfText},
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildQwen(qwen35Words),
	},
	{
		names:      []string{"Llama"},
		defaults:   map[string]string{bos: "<s>", eos: "</s>", unknown: "<unk>"},
		vocabulary: checkpoint.LlamaModelFile, suits: hasMergesOfCharacters, build: buildLlama, padsLeft: true,
	},
	{
		names: []string{"Gemma"}, modelTypes: []string{"gemma", "gemma2", "gemma3", "gemma3_text", "gemma3n", "gemma3n_text"},
		defaults:   gemmaTokens,
		vocabulary: checkpoint.LlamaModelFile, suits: hasMergesOfCharacters, build: buildGemma, padsLeft: true,
	},
	{
		names: []string{"Siglip2"}, modelTypes: []string{"siglip2"}, defaults: gemmaTokens,
		vocabulary: checkpoint.LlamaModelFile, suits: hasMergesOfCharacters, build: buildGemma, padsLeft: true, finish: lowerLast,
	},
	{
		names: []string{"Deberta"}, modelTypes: []string{"deberta"}, typed: true, defaults: debertaTokens,
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildGPT2, frame: frameDeberta,
	},
	{
		names: []string{"DebertaV2"}, modelTypes: []string{"deberta-v2"}, typed: true, defaults: debertaTokens,
		vocabulary: checkpoint.DebertaModelFile, suits: hasScores, build: buildDebertaV2, frame: frameBert,
	},
	{
		names: []string{"Albert"}, modelTypes: []string{"albert"},
		defaults:   map[string]string{bos: "[CLS]", eos: "[SEP]", unknown: "<unk>", sep: "[SEP]", pad: "<pad>", cls: "[CLS]", mask: "[MASK]"},
		vocabulary: checkpoint.T5ModelFile, suits: hasScores, build: buildAlbert, frame: frameBert,
	},
	{
		names: []string{"T5", "MT5"}, modelTypes: []string{"t5", "mt5", "umt5"}, defaults: t5Tokens, lists: listSentinels,
		vocabulary: checkpoint.T5ModelFile, arrange: arrangeT5, suits: hasScores, build: buildT5, frame: frameT5,
	},
	{
		names: []string{"MBart"}, modelTypes: []string{"mbart"}, defaults: robertaTokens, maskTakesSpace: true,
		lists: func(*config) []string { return mBartLanguages }, marking: markMBart,
		vocabulary: checkpoint.FairseqModelFile, arrange: arrangeFairseq(bos, mBartLanguages), suits: hasScores, build: buildMBart,
	},
	{
		names: []string{"MBart50"}, maskTakesSpace: true,
		defaults: map[string]string{eos: "</s>", unknown: "<unk>", sep: "</s>", pad: "<pad>", cls: "<s>", mask: "<mask>"},
		lists:    func(*config) []string { return mBart50Languages }, marking: markMBart50,
		vocabulary: checkpoint.FairseqModelFile, arrange: arrangeFairseq(cls, mBart50Languages), suits: hasScores, build: buildMBart50,
	},
	{
		names: []string{"Nllb"}, modelTypes: []string{"nllb-moe"}, defaults: robertaTokens, maskTakesSpace: true, maskIsNormalized: true, marking: markNLLB,
		vocabulary: checkpoint.FairseqModelFile, arrange: arrangeNLLB, suits: hasMerges, build: buildNLLB,
	},
	{
		names: []string{"M2M100"}, modelTypes: []string{"m2m_100"}, marking: markM2M,
		defaults:   map[string]string{bos: "<s>", eos: "</s>", unknown: "<unk>", sep: "</s>", pad: "<pad>"},
		vocabulary: checkpoint.FairseqModelFile, run: runM2M,
	},
	{
		names: []string{"Marian"}, modelTypes: []string{"marian"}, defaults: t5Tokens, limit: 512, marking: markMarian,
		vocabulary: checkpoint.SourceModelFile, run: runMarian, frame: frameMarian,
	},
	{
		names: []string{"Siglip"}, modelTypes: []string{"siglip", "siglip_text_model"}, limit: 64,
		defaults:   map[string]string{eos: "</s>", unknown: "<unk>", pad: "</s>"},
		vocabulary: checkpoint.T5ModelFile, run: runSigLIP, frame: frameSigLIP,
	},
	{
		names: []string{"CLIP"}, modelTypes: []string{"clip", "clip_text_model"}, trimsEnd: true,
		defaults:   map[string]string{bos: "<|startoftext|>", eos: endOfText, unknown: endOfText, pad: endOfText},
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildCLIP, frame: frameXLMR,
	},
	{
		names: []string{"Whisper"}, modelTypes: []string{"whisper"},
		defaults:   map[string]string{bos: endOfText, eos: endOfText, unknown: endOfText},
		vocabulary: checkpoint.PiecesFile, suits: hasMerges, build: buildGPT2, finish: frameWhisper,
	},
	{
		// Of these, only the token types are known.
		names:      []string{"FNet", "DPRQuestionEncoder", "DPRContextEncoder"},
		modelTypes: []string{"fnet", "dpr"}, typed: true,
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
		normalizer:   part{"type": "BertNormalizer", "lowercase": c.Lowercase != "false", "strip_accents": c.StripAccents, "handle_chinese_chars": c.Chinese},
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
	if c.AddPrefixSpace.or(true) {
		return metaspaceOf("always")
	}
	return metaspaceOf("never")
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

func frameXLMR(_ *config, id func(string) int) template.Template {
	return template.Roberta(id(bos), id(eos), 0)
}

// How Qwen's classes split a text. The later one keeps a letter's marks with it.
const (
	qwen2Words  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
	qwen35Words = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

func buildQwen(words string) func(*config, *tokenizerFile) recipe {
	return func(c *config, _ *tokenizerFile) recipe {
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
}

// decodePieces undoes SentencePiece's spelling of spaces and bytes.
func decodePieces(then ...part) part {
	steps := []part{replace("String", spm.Space, " "), {"type": "ByteFallback"}, {"type": "Fuse"}}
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
		normalizer: replace("String", " ", spm.Space),
		model:      subword.Options{Type: "BPE", UnknownToken: new(c.special.named[unknown].Content), FuseUnknown: true, ByteFallback: true},
		decoder:    decodePieces(),
	}
}

// lowerLast lowers texts, though not the added tokens that are looked for in them.
func lowerLast(t *Tokenizer, _ *config, _ *tokenizerFile) { t.Lowercase() }

func frameDeberta(_ *config, id func(string) int) template.Template {
	return template.Roberta(id(cls), id(sep), 0)
}

func buildCLIP(c *config, _ *tokenizerFile) recipe {
	const endOfWord = "</w>"
	return recipe{
		normalizer: sequence(part{"type": "NFC"}, replace("Regex", `\s+`, " "), part{"type": "Lowercase"}),
		preTokenizer: inTurn(
			part{"type": "Split", "pattern": part{"Regex": pattern.CLIP}, "behavior": "Removed", "invert": true},
			part{"type": "ByteLevel", "add_prefix_space": false},
		),
		model:   subword.Options{Type: "BPE", Suffix: endOfWord, UnknownToken: new(c.special.named[unknown].Content)},
		decoder: part{"type": "Sequence", "decoders": []part{{"type": "ByteLevel"}, replace("String", endOfWord, " "), replace("Regex", `\A[\s\x1c-\x1f]+`, "")}},
	}
}

// frameWhisper puts the start of a transcript before a text. For a language that is given by its name, it keeps the file's frame.
func frameWhisper(t *Tokenizer, c *config, f *tokenizerFile) {
	names := []string{"startoftranscript", strings.ToLower(c.Language), c.Task, "notimestamps"}
	if c.Timestamps {
		names = names[:3]
	}
	var before []int
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "" }) {
		id, ok := t.ID("<|" + name + "|>")
		if !ok {
			if f.name != checkpoint.TokenizerFile {
				t.unframed = errors.Errorf("the vocabulary has no token <|%.40s|>; in %s, give the language by its code", name, checkpoint.TokenizerConfigFile)
			}
			return
		}
		before = append(before, id)
	}
	end, _ := t.ID(c.special.named[eos].Content)
	t.template = template.Around(before, []int{end})
	t.template.Pair[len(before)+1].TypeID, t.template.Pair[len(before)+2].TypeID = 1, 1
}
