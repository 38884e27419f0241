// Package tokenizer turns text into the token ids that a model reads, and ids back
// into text. It gives the ids, offsets and decoded text of Python's tokenizers
// library. It is pure Go, and needs neither the engine nor libtorch.
//
// # Loading
//
// [Load] takes a checkpoint's folder. It reads tokenizer.json or, in older folders,
// vocab.txt, vocab.json and merges.txt, or a SentencePiece model. WordPiece, BPE, Unigram
// and WordLevel models are supported. A component that is not is an error that names it.
// [LoadAuto] also applies the folder's other settings, as transformers' AutoTokenizer does.
//
// # Encoding
//
// [Tokenizer.Encode] and [Tokenizer.EncodePair] add the model's special tokens. They
// never pad, and cut only when given [WithMaxTokens]: the padding and the length
// that a file asks for are ignored. Offsets are bytes, so text[span.Start:span.End]
// is what a token came from.
//
// A special token's spelling inside the text becomes that token, as in Python. For
// text from people you do not trust, use [WithSpecialTokensAsText].
//
// # Decoding
//
// [Tokenizer.Decode] returns the text of ids, and [Tokenizer.Token] the vocabulary's
// spelling of one.
package tokenizer
