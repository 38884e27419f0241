// Package served gives the tests of package serve its tiny models, one for each task, and a plain client.
package served

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve"
)

// Context is that of the generator, whose tokens are bytes.
const Context = 2048

// template opens a thought when it is told to.
const template = `{% for m in messages %}<|start|>{{ m.role }}: {{ m.content }}<|end|>{% endfor %}` +
	`{% if add_generation_prompt %}<|start|>assistant: {% if enable_thinking is true %}<think>{% endif %}{% endif %}`

// Folders returns a folder that has the checkpoints "chat", "thinker", "embed", "rerank" and "speech".
func Folders(t testing.TB) string {
	dir := t.TempDir()
	for name, fixture := range map[string]string{
		"chat": "generate/testdata/checkpoints/llama", "thinker": "generate/testdata/checkpoints/llama",
		"embed": "pipeline/testdata/bert", "rerank": "pipeline/testdata/bert_reranker", "speech": "pipeline/testdata/whisper",
	} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, name), os.DirFS(filepath.Join(testenv.Root(), fixture))))
	}
	// A prompt that lists tools is longer than the fixture's context.
	file := filepath.Join(dir, "chat", "config.json")
	config, err := os.ReadFile(file)
	require.NoError(t, err)
	config = regexp.MustCompile(`("max_position_embeddings": *)\d+`).ReplaceAll(config, []byte("${1}"+strconv.Itoa(Context)))
	require.NoError(t, os.WriteFile(file, config, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "thinker", "chat_template.jinja"), []byte(template), 0o600))
	return dir
}

// Models are those of [Folders], loaded.
type Models struct {
	Chat, Thinker *generate.Generator
	Embed         *pipeline.Embedder
	Rerank        *pipeline.Reranker
	Speech        *pipeline.Transcriber
}

// Load returns models that the caller closes.
func Load(dir string) (m *Models, err error) {
	m = &Models{}
	load(&err, &m.Chat, generate.Load, filepath.Join(dir, "chat"))
	load(&err, &m.Thinker, generate.Load, filepath.Join(dir, "thinker"))
	load(&err, &m.Embed, pipeline.LoadEmbedder, filepath.Join(dir, "embed"))
	load(&err, &m.Rerank, pipeline.LoadReranker, filepath.Join(dir, "rerank"))
	load(&err, &m.Speech, pipeline.LoadTranscriber, filepath.Join(dir, "speech"))
	if err != nil {
		m.Close()
	}
	return m, err
}

func load[M, O any](err *error, into *M, open func(string, ...O) (M, error), dir string) {
	if *err == nil {
		*into, *err = open(dir)
	}
}

// Open returns models that close with the test.
func Open(t testing.TB) *Models {
	m, err := Load(Folders(t))
	require.NoError(t, err)
	t.Cleanup(m.Close)
	return m
}

// Close closes them all.
func (m *Models) Close() {
	for _, c := range []io.Closer{m.Chat, m.Thinker, m.Embed, m.Rerank, m.Speech} {
		_ = c.Close() // It fails only for one that was not loaded.
	}
}

// Options serve each under its folder's name.
func (m *Models) Options(more ...serve.Option) []serve.Option {
	return append([]serve.Option{
		serve.WithGenerator("chat", m.Chat), serve.WithGenerator("thinker", m.Thinker), serve.WithEmbedder("embed", m.Embed),
		serve.WithReranker("rerank", m.Rerank), serve.WithTranscriber("speech", m.Speech),
	}, more...)
}
