package wire

import (
	"encoding/base64"
	"encoding/binary"
	"math"
)

// An Embedding is a request to /v1/embeddings. It has either Texts or Tokens.
type Embedding struct {
	Model  string
	Texts  []string
	Tokens [][]int
	// Role is "query", "document" or "".
	Role string
	// Dimensions is 0 for all of them.
	Dimensions int
	Truncate   bool

	base64 bool
}

// ParseEmbedding reads one.
func ParseEmbedding(body []byte, limits Limits) (*Embedding, error) {
	return parse(body, func(f fields) *Embedding {
		role := f.take("input_type")
		e := &Embedding{
			Model: f.take("model").text(), Role: role.word("query", "document"), Dimensions: f.take("dimensions").count(0, 1, noMost),
			Truncate: f.take("truncate").flag(false), base64: f.take("encoding_format").word("float", "base64") == "base64",
		}
		for _, p := range f.take("input").prompts(limits.Inputs) {
			if p.Tokens != nil {
				e.Tokens = append(e.Tokens, p.Tokens)
			} else {
				e.Texts = append(e.Texts, p.Text)
			}
		}
		if e.Tokens != nil && e.Role != "" {
			role.fail("puts a prompt before a text, and the input is tokens; leave it out")
		}
		f.skip("user")
		return e
	})
}

// Answer may change the vectors.
func (e *Embedding) Answer(model string, vectors [][]float32, tokens int) Object {
	data := make([]Object, len(vectors))
	for i, vector := range vectors {
		if e.Dimensions > 0 && e.Dimensions < len(vector) {
			vector = shorten(vector, e.Dimensions)
		}
		data[i] = Object{"object": "embedding", "index": i, "embedding": e.encode(vector)}
	}
	return Object{"object": "list", "model": model, "data": data, "usage": Object{"prompt_tokens": tokens, "total_tokens": tokens}}
}

func (e *Embedding) encode(vector []float32) any {
	if !e.base64 {
		return vector
	}
	raw := make([]byte, 0, 4*len(vector))
	for _, x := range vector {
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(x))
	}
	return base64.StdEncoding.EncodeToString(raw)
}

// shorten keeps a vector of length 1 at that length, as OpenAI does, since its users compare such vectors by their product.
func shorten(vector []float32, dimensions int) []float32 {
	short := vector[:dimensions]
	if length := lengthOf(short); math.Abs(lengthOf(vector)-1) < 1e-3 && length > 0 {
		for i, x := range short {
			short[i] = float32(float64(x) / length)
		}
	}
	return short
}

func lengthOf(vector []float32) float64 {
	squares := 0.0
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	return math.Sqrt(squares)
}
