//go:build models

package vision_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndtest"
	"github.com/ndtorch/ndtorch/vision"
)

func TestResNet50GivesPythonsTop5(t *testing.T) {
	dir := testenv.Models(t, "export/photos")
	data, err := os.ReadFile(filepath.Join(dir, "top5.json"))
	require.NoError(t, err)
	var want map[string][]int
	require.NoError(t, json.Unmarshal(data, &want))
	require.NotEmpty(t, want)
	net, err := model.Load(filepath.Join(testenv.Models(t, "export/checkpoints", "resnet50"), "resnet50.pt2"))
	require.NoError(t, err)
	defer net.Close()

	m, preset := ndtest.NewManager(t), vision.ImageNet()
	for name, top5 := range want {
		photo, err := vision.Open(filepath.Join(dir, name))
		require.NoError(t, err)
		out, err := net.Predict(t.Context(), m, preset.Apply(m, photo))
		require.NoError(t, err)
		logits := pixels(t, out.Key("logits").Array())
		classes := make([]int, len(logits))
		for i := range classes {
			classes[i] = i
		}
		slices.SortFunc(classes, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
		assert.Equal(t, top5, classes[:5], name)
	}
}
