//go:build models

package generate_test

import (
	"path"
	"strings"
	"testing"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestPublishedCheckpointsMatchTransformers(t *testing.T) {
	for _, name := range []string{"HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"} {
		t.Run(path.Base(name), func(t *testing.T) {
			dir := must(hub.Fetch(t.Context(), name))
			want := records(t, testenv.Models(t, "export/generation", strings.Split(name, "/")...))
			matchPython(t, dir, want[0].Answers, 1e-3)
		})
	}
}
