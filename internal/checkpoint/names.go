package checkpoint

import "slices"

// The files that a folder may have. Every reader names its file from here, and package hub fetches what is listed here.
const (
	ConfigFile       = "config.json"
	GenerationFile   = "generation_config.json"
	PreprocessorFile = "preprocessor_config.json"
	ProcessorFile    = "processor_config.json"

	TokenizerFile       = "tokenizer.json"
	TokenizerConfigFile = "tokenizer_config.json"
	SpecialTokensFile   = "special_tokens_map.json"
	AddedTokensFile     = "added_tokens.json"
	WordsFile           = "vocab.txt"
	PiecesFile          = "vocab.json"
	MergesFile          = "merges.txt"
	TargetPiecesFile    = "target_vocab.json"
	TemplateFile        = "chat_template.jinja"
	// ProcessorTemplateFile is where a processor once kept its chat template.
	ProcessorTemplateFile = "chat_template.json"

	// SentencePiece's models are named by the class that first used each name.
	T5ModelFile      = "spiece.model"
	DebertaModelFile = "spm.model"
	FairseqModelFile = "sentencepiece.bpe.model"
	LlamaModelFile   = "tokenizer.model"
	SourceModelFile  = "source.spm"
	TargetModelFile  = "target.spm"

	ModulesFile        = "modules.json"
	SentenceConfigFile = "config_sentence_transformers.json"

	AdapterConfigFile = "adapter_config.json"

	// QuantizedFile has the weights that `ndtorch quantize` wrote. No other program looks for it, so none misreads it.
	QuantizedFile = "quantized.safetensors"

	// ProgramFile is the exported program that, if a folder has one, is its network.
	ProgramFile = "model.pt2"
	// ExportFile lies beside a program that `ndtorch export` wrote, and says how to call it.
	ExportFile = "ndtorch_export.json"
)

// Landmarks are files of which every model has at least one.
var Landmarks = []string{ConfigFile, ProgramFile, ModulesFile, AdapterConfigFile}

// SentencePieceFiles are SentencePiece's models, and the vocabulary that only such a tokenizer has.
var SentencePieceFiles = []string{T5ModelFile, DebertaModelFile, FairseqModelFile, LlamaModelFile, SourceModelFile, TargetModelFile, TargetPiecesFile}

// TokenizerFiles make up a tokenizer and its chat template.
var TokenizerFiles = append([]string{
	TokenizerFile, TokenizerConfigFile, SpecialTokensFile, AddedTokensFile, WordsFile, PiecesFile, MergesFile, TemplateFile, ProcessorTemplateFile,
}, SentencePieceFiles...)

// Of each of these lists, Python reads the first file that it finds.
var (
	weightFiles  = []string{"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json"}
	adapterFiles = []string{"adapter_model.safetensors", "adapter_model.bin"}
	// TransformerFiles hold sentence-transformers' settings for the network.
	TransformerFiles = []string{
		"sentence_bert_config.json", "sentence_roberta_config.json", "sentence_distilbert_config.json", "sentence_camembert_config.json",
		"sentence_albert_config.json", "sentence_xlm-roberta_config.json", "sentence_xlnet_config.json",
	}
)

// networkWeights returns the files that may have a network's weights, of which the first that is there counts.
// The config may name one.
func networkWeights(named string) []string {
	if named != "" {
		return []string{named, QuantizedFile}
	}
	return slices.Concat(weightFiles, []string{QuantizedFile})
}
