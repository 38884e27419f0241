package tokenizer_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const paragraph = "The harbour froze early that year, and the ferries stayed in port until the thaw. " +
	"She repaired the clock with a part taken from an old radio, though it hadn't worked since 1987. "

func BenchmarkEncode(b *testing.B) { benchmark(b, "testdata") }

func benchmark(b *testing.B, root string) {
	for _, dir := range folders(b, root) {
		b.Run(filepath.Base(dir), func(b *testing.B) {
			tok := load(b, dir)
			var hard []string
			for _, c := range readCases(b, dir) {
				hard = append(hard, c.Texts...)
			}
			run := func(name string, texts ...string) {
				b.Run(name, func(b *testing.B) {
					b.SetBytes(int64(len(strings.Join(texts, ""))))
					b.ReportAllocs()
					for b.Loop() {
						for _, text := range texts {
							if _, err := tok.Encode(text); err != nil {
								require.NoError(b, err)
							}
						}
					}
				})
			}
			run("english", strings.Repeat(paragraph, 4))
			run("hard", hard...)
			run("one-word", strings.Repeat("harbour", 1<<20/7))
		})
	}
}
