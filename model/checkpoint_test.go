package model_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/format/loader"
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
	require.NotEmpty(t, paths)
	require.NotEmpty(t, decoders)
	for _, path := range append(paths, decoders...) {
		dir := filepath.Dir(path)
		if dir == checkpointPath("electra") {
			continue
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			for _, option := range []model.Option{nil, model.WithoutOptimization()} {
				net, m := open(t, dir, option), ndtest.NewManager(t)
				for _, c := range reference.Cases(t, filepath.Join(dir, "network")) {
					out := predict(t, net, m, c.Inputs(m)...)
					require.Equal(t, c.Want.Keys, out.Keys()[:len(c.Want.Keys)])
					for i, key := range c.Want.Keys {
						c.Want.Items[i].Match(t, key, out.Key(key), 1e-5)
					}
				}
			}
		})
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
		{"bert", set{"architectures": []string{"BertForTokenClassification"}}, `"classifier.weight" is missing`},
		{"bert", set{"architectures": []string{"BertForMultipleChoice"}}, `sets architectures to ["BertForMultipleChoice"]`},
		{"bert", set{"position_embedding_type": "relative_key"}, `sets position_embedding_type to "relative_key"`},
		{"bert", set{"is_decoder": true}, "sets is_decoder to true"},
		{"bert", set{"hidden_act": "mish"}, `to "mish"`},
		{"bert", set{"quantization_config": set{"bits": 4}}, "sets quantization_config"},
		{"bert", set{"auto_map": set{"AutoModel": "own.Model"}}, "sets auto_map"},
		{"bert", set{"hidden_size": "eight"}, "not as transformers writes it"},
		{"bert", set{"model_type": "bart"}, `the model_type is "bart": ndtorch has the families bert,`},
		{"modernbert_words", set{"rope_parameters": set{"full_attention": set{"rope_type": "yarn"}}}, `rope_type to "yarn"`},
		{"modernbert_words", set{"layer_types": []string{"linear_attention"}}, "sets layer_types"},
		{"modernbert_words", set{"local_attention": -1}, "sets local_attention to -1"},
		{"vit", set{"head_dim": 2}, "sets head_dim to 2"},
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
	names := []string{"bert_tagger", "distilbert_words", "roberta_tagger", "mpnet", "modernbert_classifier", "vit_classifier", "resnet_classifier"}
	for i, name := range names {
		f.Add(uint8(i), checkpointWith(f, name, nil)["m/config.json"].Data)
	}
	f.Fuzz(func(t *testing.T, which uint8, config []byte) {
		files := checkpointWith(t, names[int(which)%len(names)], nil)
		files["m/config.json"].Data = config
		file, err := loader.Open(files, "m")
		require.NoError(t, err)
		defer file.Close()
		if read, err := file.Read(); err == nil {
			assert.NotEmpty(t, read.Describe().Outputs)
		}
	})
}
