package task

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/pipeline"
)

func (t *Task) loadTranscriber(dir string, opts Options) error {
	transcriber, err := pipeline.LoadTranscriber(dir, opts.forPipeline()...)
	if err != nil {
		return err
	}
	options := []pipeline.TranscribeOption{pipeline.InLanguage(opts.Language), pipeline.WithHint(opts.Hint), pipeline.OnProgress(opts.Heard)}
	if opts.Translate {
		options = append(options, pipeline.ToEnglish())
	}
	if _, err := transcriber.Transcribe(context.Background(), nil, options...); err != nil { // No file is at fault for those.
		_ = transcriber.Close()
		return errors.New(strings.TrimPrefix(err.Error(), "pipeline: "))
	}
	var stdin io.Reader
	t.Open = func(path string, opts source.Options) (_ source.Source, err error) {
		s, piped, err := source.OpenSoundFiles(path, opts)
		stdin = piped
		return s, err
	}
	// Each file is a call, so that a long one keeps no other's place empty.
	t.Columns, t.MostRows, t.LeastCalls = nil, 1, 12
	t.Closer, t.run = transcriber, func(ctx context.Context, in Rows) (_ []sink.Column, err error) {
		transcripts := make([]pipeline.Transcript, len(in.Numbers))
		for i := 0; i < len(transcripts) && err == nil; i++ {
			if stdin != nil {
				transcripts[i], err = transcriber.TranscribeReader(ctx, stdin, options...)
			} else {
				transcripts[i], err = transcriber.TranscribeFile(ctx, in.Texts[0][i], options...)
			}
		}
		if errors.As(err, new(native.NoLibraries)) {
			return nil, rows.Fatal(err)
		} else if err != nil {
			return nil, err
		}
		return transcriptColumns(transcripts)
	}
	return nil
}

func transcriptColumns(transcripts []pipeline.Transcript) ([]sink.Column, error) {
	seconds := func(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
	n := len(transcripts)
	texts, languages, segments := make([]string, n), make([]string, n), make([][]sink.Segment, n)
	for i, t := range transcripts {
		texts[i], languages[i] = t.Text, t.Language
		for _, s := range t.Segments {
			segments[i] = append(segments[i], sink.Segment{Start: seconds(s.Start), End: seconds(s.End), Text: s.Text})
		}
	}
	listed, err := lists("segments", sink.Segments, segments)
	return []sink.Column{sink.TextColumn("text", sink.Text, texts), sink.TextColumn("language", sink.Text, languages), listed}, err
}
