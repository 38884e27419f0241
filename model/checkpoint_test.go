package model_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
	"github.com/ndtorch/ndtorch/ndtest"
)

func checkpointPath(name string) string { return filepath.Join("..", "pipeline", "testdata", name) }

func TestCheckpointsMatchTransformers(t *testing.T) {
	paths, err := filepath.Glob(checkpointPath("*/network.cases.json"))
	require.NoError(t, err)
	decoders, err := filepath.Glob("../generate/testdata/checkpoints/*/network.cases.json")
	require.NoError(t, err)
	translators, err := filepath.Glob("../generate/testdata/translators/*/network.cases.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	require.NotEmpty(t, translators)
	require.NotEmpty(t, decoders)
	for _, path := range slices.Concat(paths, decoders, translators) {
		dir := filepath.Dir(path)
		if dir == checkpointPath("albert") {
			continue
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			for _, option := range []model.Option{nil, model.WithoutOptimization()} {
				matchTransformers(t, open(t, dir, option), dir)
			}
		})
	}
}

// matchTransformers replays the calls that a folder has recorded.
func matchTransformers(t *testing.T, net *model.Model, recorded string) {
	m := ndtest.NewManager(t)
	for _, c := range reference.Cases(t, filepath.Join(recorded, "network")) {
		out := predict(t, net, m, c.Inputs(m)...)
		require.Equal(t, c.Want.Keys, out.Keys()[:len(c.Want.Keys)])
		for i, key := range c.Want.Keys {
			c.Want.Items[i].Match(t, key, out.Key(key), 1e-5)
		}
	}
}

// checkpointWith returns a checkpoint's config and weights, with other values in the config.
func checkpointWith(t testing.TB, name string, values map[string]any) fstest.MapFS {
	files := fstest.MapFS{}
	for _, file := range []string{"config.json", "model.safetensors"} {
		data, err := os.ReadFile(filepath.Join(checkpointPath(name), file))
		require.NoError(t, err)
		files["m/"+file] = &fstest.MapFile{Data: data}
	}
	var config map[string]any
	require.NoError(t, json.Unmarshal(files["m/config.json"].Data, &config))
	maps.Copy(config, values)
	files["m/config.json"].Data, _ = json.Marshal(config)
	return files
}

func TestACheckpointThatWeCannotComputeIsRefused(t *testing.T) {
	type set = map[string]any
	for _, c := range []struct {
		name   string
		values set
		want   string
	}{
		{"bert", set{"num_hidden_layers": 1 << 40}, `"encoder.layer.2.attention.self.query.weight" is missing`},
		{"bert", set{"intermediate_size": 13}, `"encoder.layer.0.intermediate.dense.weight" has the shape [12, 8]`},
		{"bert", set{"num_attention_heads": 3}, "do not make 3 heads"},
		{"distilbert_words", set{"architectures": []string{"DistilBertForTokenClassification"}, "num_labels": 3}, `"classifier.weight" is missing`},
		{"bert", set{"architectures": []string{"BertForMultipleChoice"}}, `sets architectures to ["BertForMultipleChoice"]`},
		{"bert", set{"position_embedding_type": "relative_key"}, `sets position_embedding_type to "relative_key"`},
		{"bert", set{"is_decoder": true}, "sets is_decoder to true"},
		{"bert", set{"hidden_act": "mish"}, `to "mish"`},
		{"bert", set{"quantization_config": set{"bits": 4}}, "sets quantization_config"},
		{"bert", set{"auto_map": set{"AutoModel": "jinaai/jina-bert-implementation--modeling_bert.JinaBertModel"}}, "sets auto_map"},
		{"bert", set{"num_hidden_layers": 1}, `no use for the weight "encoder.layer.1.`},
		{"bert", set{"transformers_weights": "../model.safetensors"}, "not within the checkpoint"},
		{"bert", set{"transformers_weights": "other.safetensors"}, "has no weights"},
		{"bert_tagger", set{"id2label": set{"0": "O"}}, `"classifier.weight" has the shape [5, 8]`},
		{"gemma3_embedder", set{"num_hidden_layers": 1, "layer_types": nil}, `no use for the weight "layers.1.`},
		{"modernbert_classifier", set{"mlp_bias": false}, `no use for the weight "layers.0.mlp.Wi.bias"`},
		{"qwen3_reranker", set{"model_type": "llama"}, `no use for the weight "layers.0.self_attn.k_norm.weight"`},
		{"qwen3_reranker", set{"partial_rotary_factor": 0.5}, "sets partial_rotary_factor"},
		{"resnet", set{"depths": []int{1, 1}}, `no use for the weight "encoder.stages.1.layers.1.`},
		{"resnet", set{"depths": []int{1}}, `no use for the weight "encoder.stages.1.layers.0.`},
		{"bert", set{"hidden_size": "eight"}, "not as transformers writes it"},
		{"bert", set{"model_type": "pegasus"}, `the model_type is "pegasus": ndtorch has the families `},
		{"modernbert_words", set{"rope_parameters": set{"full_attention": set{"rope_type": "proportional"}}}, `rope_type to "proportional"`},
		{"modernbert_words", set{"layer_types": []string{"linear_attention"}}, "sets layer_types"},
		{"modernbert_words", set{"local_attention": -1}, "sets local_attention to -1"},
		{"vit", set{"head_dim": 2}, `query.weight" has the shape [8, 8], but the model needs [4, 8]`},
		{"deberta_convolved", set{"conv_groups": 2}, "sets conv_groups to 2"},
		{"deberta_convolved", set{"position_buckets": 8}, `"encoder.rel_embeddings.weight" has the shape [32, 8]`},
		{"deberta_convolved", set{"max_relative_positions": 9}, "sets position_buckets"},
		{"deberta_words", set{"share_att_key": true}, `no use for the weight "encoder.layer.0.attention.self.pos_key_proj`},
		{"nomic", set{"prenorm": true}, "sets prenorm to true"},
		{"nomic", set{"moe_every_n_layers": 2}, "sets moe_every_n_layers to 2"},
		{"nomic", set{"rotary_emb_interleaved": true}, "sets rotary_emb_interleaved"},
		{"nomic", set{"activation_function": "gelu"}, `sets activation_function to "gelu"`},
		{"dinov2", set{"image_size": 16}, `"embeddings.position_embeddings" has the shape [1, 26, 8]`},
		{"siglip", set{"vision_config": set{"vision_use_head": false}}, "the weights do not fit"},
		{"resnet", set{"layer_type": "wide"}, `layer_type to "wide"`},
	} {
		_, err := model.LoadFS(checkpointWith(t, c.name, c.values), "m")
		assert.ErrorContains(t, err, c.want)
	}
	files := checkpointWith(t, "bert", nil)
	delete(files, "m/model.safetensors")
	_, err := model.LoadFS(files, "m")
	assert.ErrorContains(t, err, "has no weights")
}

func TestAConfigThatPythonWouldReadPastGivesTheSameModel(t *testing.T) {
	type set = map[string]any
	named := func(class string) set { return set{"architectures": []string{class}} }
	for _, c := range []struct {
		name   string
		values set
	}{
		{"bert", set{"auto_map": set{"AutoModel": "modeling_bert.BertModel"}}},
		{"bert", named("BertForContrast")},
		{"bert", named("BertForTokenClassification")},
		{"gemma3_embedder", named("Gemma3ForSearch")},
		{"gemma3_whole", set{"architectures": nil}},
		{"gpt2_words", named("GPT2Model")},
		{"gemma3_embedder", set{"rope_parameters": set{"full_attention": set{"rope_type": "default"}, "rope_type": "default", "rope_theta": nil}}},
		{"llama_stretched", set{"architectures": nil}},
		{"distilbert_classifier", named("DistilBertForTokenClassification")},
		{"modernbert_tagger", set{"architectures": nil, "id2label": set{"0": "O", "1": "B-A", "2": "B-B", "3": "B-C", "4": "B-D"}}},
		{"bert_reranker", named("BertForRelevance")},
		{"bert_reranker", named("BertForMaskedLM")},
		{"bert_reranker", set{"architectures": nil, "id2label": nil}},
		{"bert_tagger", named("BertForSequenceClassification")},
		{"distilbert_answers", named("DistilBertModel")},
		{"distilbert_words", named("DistilBertForRiddles")},
		{"modernbert_tagger", named("ModernBertForMaskedLM")},
		{"llama_tagger", named("LlamaForSequenceClassification")},
		{"llama_stretched", named("LlamaForChat")},
		{"qwen3_reranker", named("Qwen3ForCausalLM")},
		{"vit_classifier", named("ViTModel")},
		{"deberta_reranker", set{"pos_att_type": "P2C | c2p", "architectures": nil}},
		{"deberta_new_words", set{"legacy": nil}},
		{"nomic_classifier", set{"n_embd": 768, "rotary_emb_base": 10, "rotary_scaling_factor": 2, "max_trained_positions": 2}},
		{"clip_classifier", named("CLIPModel")},
		{"qwen3_reranker", set{"rope_scaling": set{"type": "dynamic", "factor": 2}}},
	} {
		net, err := model.LoadFS(checkpointWith(t, c.name, c.values), "m")
		require.NoError(t, err, c)
		t.Run(c.name, func(t *testing.T) { matchTransformers(t, net, checkpointPath(c.name)) })
		require.NoError(t, net.Close())
	}
}

func TestAGemmaThatReadsImagesIsBareOnlyByItsName(t *testing.T) {
	net, err := model.LoadFS(checkpointWith(t, "gemma3_whole", map[string]any{"architectures": []string{"Gemma3Model"}}), "m")
	require.NoError(t, err)
	defer net.Close()
	assert.Len(t, net.Signature().Outputs, 1)
}

func TestWeightsAreFoundWherePythonFindsThem(t *testing.T) {
	files := checkpointWith(t, "bert", map[string]any{"transformers_weights": "best/final.safetensors", "best_loss": "inf"})
	files["m/config.json"].Data = bytes.Replace(files["m/config.json"].Data, []byte(`"inf"`), []byte(`[Infinity, -Infinity, NaN]`), 1)
	files["m/best/final.safetensors"] = files["m/model.safetensors"]
	files["m/model.safetensors"] = checkpointWith(t, "bert_reranker", nil)["m/model.safetensors"]

	// safetensors' save_model keeps one name of a tied weight, and that may be the head's.
	tied := checkpointWith(t, "gpt2_words", nil)
	stored := tied["m/model.safetensors"]
	stored.Data = bytes.Replace(stored.Data, []byte(`"transformer.wte.weight"`), []byte(`"lm_head.weight"        `), 1)

	for name, files := range map[string]fstest.MapFS{"bert": files, "gpt2_words": tied} {
		net, err := model.LoadFS(files, "m")
		require.NoError(t, err)
		matchTransformers(t, net, checkpointPath(name))
		require.NoError(t, net.Close())
	}
}

func TestACheckpointIsAModelLikeAnyOther(t *testing.T) {
	balanced(t)
	net, err := model.LoadFS(checkpointWith(t, "bert", nil), "m", model.WithBatching(4, 0))
	require.NoError(t, err)
	defer net.Close()
	m := ndtest.NewManager(t)
	assert.Equal(t, model.Spec{Name: "attention_mask", Type: "Tensor", DType: ndarray.Int64, Shape: []int{-1, -1}, Optional: true}, net.Signature().Inputs[1])
	assert.Equal(t, []int{0, 8}, predict(t, net, m, m.Ones(ndarray.Int64, 0, 3)).Key("pooler_output").Array().Shape())
	profile, err := net.Profile(t.Context(), m, m.Ones(ndarray.Int64, 1, 3))
	require.NoError(t, err)
	assert.Contains(t, profile.String(), "ndtorch::attend_within")
	_, err = net.Predict(t.Context(), m, m.Ones(ndarray.Int64, 1, 161))
	assert.ErrorContains(t, err, "must be at most 160")
	_, err = net.Predict(t.Context(), m, m.Ones(ndarray.Int64, 1, 3), m.Ones(ndarray.Int64, 3, 1))
	assert.ErrorContains(t, err, `input "attention_mask"`)
}

func FuzzCheckpointConfig(f *testing.F) {
	names := []string{"bert_tagger", "distilbert_words", "roberta_tagger", "mpnet", "modernbert_classifier", "vit_classifier", "resnet_classifier",
		"gemma3_embedder", "gemma3_whole", "qwen2_both_ways", "llama_tagger", "gpt2_classifier",
		"deberta_convolved", "deberta_words", "electra_words", "nomic", "dinov2_classifier", "clip", "clip_text", "siglip", "siglip_classifier"}
	for i, name := range names {
		f.Add(uint8(i), checkpointWith(f, name, nil)["m/config.json"].Data)
	}
	f.Fuzz(func(t *testing.T, which uint8, config []byte) {
		files := checkpointWith(t, names[int(which)%len(names)], nil)
		files["m/config.json"].Data = config
		file, err := network.OpenFile(network.Source{FS: files, Path: "m"})
		if err != nil {
			return
		}
		defer file.Close()
		if read, err := file.Read(); err == nil {
			assert.NotEmpty(t, read.Describe().Outputs)
		}
	})
}
