//go:build models && zoo

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// ownCode is a checkpoint's, with a line to put in its forward. Importing it leaves a file.
const ownCode = `
import pathlib, torch, transformers
pathlib.Path(%q).touch()

class OwnConfig(transformers.AlbertConfig):
    model_type = "own"

class OwnModel(transformers.AlbertModel):
    config_class = OwnConfig

    def forward(self, input_ids, attention_mask=None, token_type_ids=None):
        out = super().forward(input_ids, attention_mask, token_type_ids)
        %s
        return out
`

// changedAlbert returns a copy of that fixture, with other settings in its config.
func changedAlbert(t *testing.T, settings string) string {
	dir := filepath.Join(t.TempDir(), "source")
	require.NoError(t, os.CopyFS(dir, os.DirFS(pipelineFixture("albert"))))
	var config map[string]any
	text, err := os.ReadFile(filepath.Join(dir, "config.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &config))
	require.NoError(t, json.Unmarshal([]byte(settings), &config))
	text, err = json.Marshal(config)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), text, 0o644))
	return dir
}

// withOwnCode returns a checkpoint, and the file that is there once its code has run.
func withOwnCode(t *testing.T, line string) (dir, mark string) {
	t.Setenv("HF_MODULES_CACHE", t.TempDir())
	dir = changedAlbert(t, `{"model_type": "own", "architectures": ["OwnModel"], "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}}`)
	mark = filepath.Join(t.TempDir(), "ran")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "own.py"), fmt.Appendf(nil, ownCode, mark, line), 0o644))
	return dir, mark
}

func exportTo(t *testing.T, source string, flags ...string) (dir, stderr string, status int) {
	dir = filepath.Join(t.TempDir(), "exported")
	_, stderr, status = ndtorch(t, append([]string{"export", source, "-o", dir, "--python", testenv.Python(t)}, flags...)...)
	if status != 0 {
		assertEmpty(t, filepath.Dir(dir))
	}
	return dir, stderr, status
}

func TestExportRunsACheckpointsCodeOnlyIfTold(t *testing.T) {
	source, mark := withOwnCode(t, "pass")
	_, stderr, status := exportTo(t, source)
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "add --trust-remote-code")
	assert.NoFileExists(t, mark)

	dir, stderr, status := exportTo(t, source, "--trust-remote-code")
	require.Zero(t, status, stderr)
	assert.FileExists(t, mark)
	assertEmbedsAsPython(t, dir, source)
}

func TestExportRefusesAProgramWithOtherResults(t *testing.T) {
	source, _ := withOwnCode(t, "out.last_hidden_state = out.last_hidden_state * (1.01 if torch.compiler.is_exporting() else 1)")
	_, stderr, status := exportTo(t, source, "--trust-remote-code")
	assert.Equal(t, exitFailure, status)
	assert.Regexp(t, `no export of this OwnModel .* last_hidden_state differs from Python's`, stderr)
}

func TestExportPadsToOneLengthIfTheCodeFixesIt(t *testing.T) {
	source, _ := withOwnCode(t, "int(input_ids.shape[1])")
	dir, stderr, status := exportTo(t, source, "--trust-remote-code")
	require.Zero(t, status, stderr)
	assert.Contains(t, stderr, "Every text is padded to 160 tokens")
	assertEmbedsAsPython(t, dir, source)
}

func TestExportRefusesAHeadThatHasNoWeights(t *testing.T) {
	_, stderr, status := exportTo(t, changedAlbert(t, `{"architectures": ["AlbertForSequenceClassification"]}`))
	assert.Equal(t, exitFailure, status)
	assert.Contains(t, stderr, "such as classifier.bias, and Python would make them up")
}
