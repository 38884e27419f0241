package pipeline

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/network"
)

func FuzzPreprocessor(f *testing.F) {
	f.Add(`{"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "image_mean": 0.5}`)
	f.Add(`{"image_processor_type": "DeiTImageProcessor", "size": {"height": 2, "width": 3}, "crop_size": null}`)
	f.Fuzz(func(t *testing.T, text string) {
		files := fstest.MapFS{"preprocessor_config.json": {Data: []byte(text)}}
		folder, err := checkpoint.Open(files, ".")
		require.NoError(t, err)
		if p, err := readPreparation(&network.Checkpoint{Folder: folder, Config: &checkpoint.Config{ModelType: "vit"}}); err == nil {
			assert.True(t, p.Shortest == 0 || p.Crops != nil, "every image must come out at one size")
		}
	})
}
