package family

import (
	"github.com/ndtorch/ndtorch/internal/compile/build"
	"github.com/ndtorch/ndtorch/internal/family/layer"
)

// Where a model that has both towers keeps each.
const textPath, imagePath = "text_model.", "vision_model."

// twin has the settings and the layers that the towers of CLIP and SigLIP share.
type twin struct {
	imageSizes
	path string // before its weights' names
}

func (s *twin) encode(m module, x value, causal bool) value {
	attention := s.attention(layer.Projections{Query: "self_attn.q_proj", Key: "self_attn.k_proj", Value: "self_attn.v_proj", Out: "self_attn.out_proj"})
	attention.Causal = causal
	block := layer.PreNorm{
		Attention: attention, MLP: s.mlp("mlp.fc1", "mlp.fc2"),
		Norm: s.norm(), BeforeAttention: "layer_norm1", BeforeMLP: "layer_norm2",
	}
	for _, m := range m.At(s.path + "encoder.layers").Layers(s.Layers) {
		x = block.Apply(m, x)
	}
	return x
}

func (s *twin) readTokens(m module, ids value, causal bool) value {
	x := s.table(s.Vocabulary).Apply(m.At(s.path+"embeddings.token_embedding"), ids)
	x = x.Add(s.table(s.Positions).Apply(m.At(s.path+"embeddings.position_embedding"), m.Texts.Positions()))
	return s.norm().Apply(m.At(s.path+"final_layer_norm"), s.encode(m, x, causal))
}

// cut adds the input of images, and returns a row for each patch.
func (s *twin) cut(m module, biased bool) value {
	return layer.Sequence(s.patches(biased).Apply(m.At(s.path+"embeddings.patch_embedding"), m.Pixels(s.Channels, s.Image[0], s.Image[1])))
}

// place adds the positions of an image's tokens.
func (s *twin) place(m module, x value) value {
	tokens, _ := x.Size(1).Fixed()
	return x.Add(s.table(int(tokens)).Whole(m.At(s.path + "embeddings.position_embedding")))
}

// paired returns the graphs of two towers, and the one that scores each text with each image by the cosine of their vectors.
func paired(texts, images architecture, logits layer.Func) map[Name]tower {
	text, image := texts.graphs()[Text], images.graphs()[Image]
	both := func(m module) value {
		ofTexts := text.heads[Features](m, text.trunk(m))
		m.Texts = build.Texts{}
		ofImages := image.heads[Features](m, image.trunk(m))
		if ofTexts.Value == nil || ofImages.Value == nil {
			m.Fail("one of the two towers gives no vector")
			return value{}
		}
		ofTexts, ofImages = ofTexts.Div(ofTexts.Norms()), ofImages.Div(ofImages.Norms())
		scores := logits(m, build.Linear{Weight: ofImages}.Apply(ofTexts))
		m.Output("logits_per_image", scores.Transpose(0, 1))
		m.Output("logits_per_text", scores)
		m.Output("text_embeds", ofTexts)
		m.Output("image_embeds", ofImages)
		return value{}
	}
	return map[Name]tower{Text: text, Image: image, Pair: {trunk: both, Limits: text.Limits}}
}
