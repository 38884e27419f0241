//go:build models

package tokenize_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ndtorch/ndtorch/internal/checkpoint/tokenize"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestManyMoreFoldersLoadAsByAutoTokenizer(t *testing.T) {
	matchAutoTokenizer(t, testenv.Models(t, "fixtures/auto_tokenizers", "100"))
}

func realModels(t testing.TB) []recordedFolder {
	return recordedIn(t, models+"real.json.gz", testenv.Models(t, "export/sentencepiece_files"))
}

func TestRealSentencePieceModelsLoadAsByAutoTokenizer(t *testing.T) { match(t, realModels(t)) }

func BenchmarkSentencePiece(b *testing.B) {
	text := string(must(os.ReadFile(filepath.Join(testenv.Root(), "LICENSE"))))
	for _, f := range realModels(b) {
		name := strings.Split(f.Files["config.json"], `"`)[3]
		b.Run(name+"/load", func(b *testing.B) {
			for b.Loop() {
				must(f.load(b))
			}
		})
		b.Run(name+"/encode", func(b *testing.B) {
			tok := must(f.load(b))
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				must(tok.Encode(text, tokenize.Options{}))
			}
		})
	}
}
