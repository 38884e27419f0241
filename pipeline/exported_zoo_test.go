//go:build models && zoo

package pipeline_test

import (
	"os/exec"
	"path"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// exporter builds the command, and returns what exports a model with it to a new folder.
func exporter(t *testing.T) func(t *testing.T, model string) string {
	command := filepath.Join(t.TempDir(), "ndtorch")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", command, "../cmd/ndtorch").CombinedOutput()
	require.NoError(t, err, "%s", out)
	return func(t *testing.T, model string) string {
		dir := filepath.Join(t.TempDir(), "exported")
		out, err := testenv.Command(t, command, "export", model, "--output", dir, "--python", testenv.Python(t)).CombinedOutput()
		require.NoError(t, err, "%s", out)
		t.Logf("%s", out)
		return dir
	}
}

func TestPublishedCheckpointsMatchPythonThroughExport(t *testing.T) {
	testenv.UseSentenceTransformers(t)
	testenv.UseTimm(t)
	export, results := exporter(t), testenv.Models(t, "export/with_timm")
	for _, name := range []string{"facebook/detr-resnet-50", "timm/resnet18.a1_in1k"} {
		t.Run(path.Base(name), func(t *testing.T) {
			matchPython(t, export(t, "hf://"+name), filepath.Join(results, path.Base(name)), 1e-4)
		})
	}
}

func TestOtherArchitecturesMatchPythonThroughExport(t *testing.T) {
	testenv.UseSentenceTransformers(t)
	export, sources := exporter(t), testenv.Models(t, "export/architectures")
	for batching, names := range map[checkpoint.Batching][]string{
		checkpoint.Padded: {"albert", "albert_words", "big_bird", "data2vec", "deberta", "gpt_neox", "olmo2", "roformer"},
		checkpoint.SameSize: {
			"convbert", "fnet", "xlnet", // Padding would change their results.
			"convnext", "efficientnet", "mobilevit", "poolformer", "swin", "conditional_detr", "deformable_detr", "table_transformer", "yolos",
		},
		checkpoint.Alone: {"rt_detr"}, // Its code fixes the size of a batch.
	} {
		for _, name := range names {
			t.Run(name, func(t *testing.T) {
				source := filepath.Join(sources, name)
				dir := export(t, source)
				matchPython(t, dir, source, 1e-4)
				assert.Equal(t, batching, must(must(checkpoint.Open(nil, dir)).Export()).Batching)
			})
		}
	}
}
