package ndbeam

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/passert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/reference"
	"github.com/ndtorch/ndtorch/ndbeam/internal/prismtest"
)

func init() { register.Function1x1(describeTranscript) }

func describeTranscript(t Transcript) string {
	return fmt.Sprintln(t.ID, t.Text, t.Language, len(t.Segments) == 1 && t.Segments[0].End > 0)
}

func TestRecordingsAreTranscribedOnPrism(t *testing.T) {
	if !prismtest.Isolated(t) {
		return
	}
	cases := reference.HeardIn(t, checkpoint("whisper"))
	plain, chosen := cases[2], cases[len(cases)-1]
	file, path := reference.WAV(reference.Babble(plain.Samples)), filepath.Join(t.TempDir(), "a.wav")
	require.NoError(t, os.WriteFile(path, file, 0o644))

	p, s := beam.NewPipelineWithRoot()
	transcripts, failures := Transcribe(s, Config{Path: checkpoint("whisper")}, beam.Reshuffle(s, beam.CreateList(s, []Recording{
		{ID: "path", Path: path}, {ID: "url", Path: "watched://" + path},
		{ID: "data", Data: file, Language: chosen.Language, Hint: chosen.Hint, ToEnglish: true},
		{ID: "cut", Data: file[:999]}, {ID: "absent", Path: path + "2"}, {ID: "empty"},
	})))
	passert.Equals(s, beam.ParDo(s, describeTranscript, beam.Reshuffle(s, transcripts)),
		fmt.Sprintln("path", plain.Text, plain.Spoken, true), fmt.Sprintln("url", plain.Text, plain.Spoken, true),
		fmt.Sprintln("data", chosen.Text, chosen.Spoken, true))
	passert.Equals(s, beam.ParDo(s, failedID, failures), "cut", "absent", "empty")
	_, err := prism.Execute(t.Context(), p)
	require.NoError(t, err)
}
