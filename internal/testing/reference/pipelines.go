package reference

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/pipeline"
)

// Results are what scripts/export/results.py recorded for a checkpoint. Only its own pipeline's are set.
type Results struct {
	Texts, Images               []string
	Query                       string
	Vectors, Queries, Documents [][]float32
	ImageVectors                [][]float32
	Scores                      []float32
	Labels                      [][]pipeline.Label
	Entities                    [][]pipeline.Entity
	Sparse                      []pipeline.SparseVector
	// Objects are those whose score is above the Threshold.
	Objects   [][]pipeline.Object
	Threshold float64
	// Answers are to the Query. AnswersOrNone may be empty.
	Answers, AnswersOrNone []pipeline.Answer
	ZeroShot               *struct {
		Candidates []string
		// Single is for the first candidate. Apart scores each alone, and in the Hypothesis.
		Together, Single, Apart [][]pipeline.Label
		Hypothesis              string
	}
}

// PipelineResults reads those in a folder.
func PipelineResults(t testing.TB, dir string) (results Results) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, "want.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &results))
	return results
}
