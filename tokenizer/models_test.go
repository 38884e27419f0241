//go:build models

package tokenizer_test

import (
	"testing"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestCheckpointsMatchPython(t *testing.T) {
	each(t, testenv.Models(t, "export/tokenizer_files"), matchPython)
}

func TestTinyTokenizersMatchPythonOnMoreText(t *testing.T) {
	each(t, testenv.Models(t, "fixtures/tiny_tokenizers", "300"), matchPython)
}

func BenchmarkCheckpoints(b *testing.B) { benchmark(b, testenv.Models(b, "export/tokenizer_files")) }
