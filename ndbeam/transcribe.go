package ndbeam

import (
	"bytes"
	"context"
	"crypto/rand"
	"reflect"
	"runtime"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

// Recording is one element for [Transcribe].
type Recording struct {
	// ID is copied to the recording's transcript, or to its failure.
	ID string
	// Path is a sound file, as the workers see it: a local path, or a URL of a Beam file system that the program
	// imports. Data has such a file's bytes instead.
	Path string
	Data []byte
	// These are for Whisper, as [pipeline.InLanguage], [pipeline.WithHint] and [pipeline.ToEnglish] describe them.
	Language, Hint string
	ToEnglish      bool
}

// Transcript is what was said in a [Recording].
type Transcript struct {
	ID, Text, Language string
	Segments           []pipeline.Segment
}

type emitTranscript = func(beam.EventTime, Transcript)

func init() {
	beam.RegisterType(reflect.TypeFor[Recording]())
	beam.RegisterType(reflect.TypeFor[Transcript]())
	register.DoFn5x1[context.Context, beam.EventTime, Recording, emitTranscript, emitFailure, error](&transcribeFn{})
	register.Emitter2[beam.EventTime, Transcript]()
}

// Transcribe is like [Embed], with a [pipeline.Transcriber]. It takes a PCollection<Recording> to a PCollection<Transcript>.
// Recordings are not batched, since the windows of each run together.
func Transcribe(s beam.Scope, config Config, recordings beam.PCollection) (results, failures beam.PCollection) {
	if config.Path == "" || config.BatchSize != 0 {
		panic(errors.Errorf("ndbeam: Transcribe with %+v: Path must name a checkpoint, and BatchSize does not apply", config))
	}
	return beam.ParDo2(s.Scope("ndbeam.Transcribe"), &transcribeFn{Key: rand.Text(), Path: config.Path, Precision: string(config.Precision)}, recordings)
}

type transcribeFn struct {
	Key, Path, Precision string

	transcriber *pipeline.Transcriber
}

func (f *transcribeFn) Setup(ctx context.Context) (err error) {
	f.transcriber, err = acquire(f.Key, func() (*pipeline.Transcriber, error) {
		dir, err := findCheckpoint(ctx, f.Path)
		if err != nil {
			return nil, err
		}
		return pipeline.LoadTranscriber(dir, pipeline.WithPrecision(model.Precision(f.Precision)))
	})
	if err != nil {
		return errors.Wrapf(err, "ndbeam: %s", f.Path)
	}
	runtime.AddCleanup(f, release, f.Key)
	return nil
}

func (f *transcribeFn) ProcessElement(ctx context.Context, time beam.EventTime, r Recording, emit emitTranscript, fail emitFailure) error {
	defer runtime.KeepAlive(f) // Its cleanup closes the transcriber.
	err := rows.Halve(ctx, 1, func(int, int) error {
		t, err := f.transcribe(ctx, r)
		if errors.As(err, new(native.NoLibraries)) {
			return rows.Fatal(err)
		} else if err == nil {
			emit(time, Transcript{r.ID, t.Text, t.Language, t.Segments})
		}
		return err
	}, func(_ int, err error) error {
		refuse(ctx, time, r.ID, err, fail)
		return nil
	})
	return errors.Wrapf(err, "ndbeam: %s", f.Path)
}

func (f *transcribeFn) transcribe(ctx context.Context, r Recording) (none pipeline.Transcript, _ error) {
	options := []pipeline.TranscribeOption{pipeline.InLanguage(r.Language), pipeline.WithHint(r.Hint)}
	if r.ToEnglish {
		options = append(options, pipeline.ToEnglish())
	}
	switch {
	case (r.Path == "") == (len(r.Data) == 0):
		return none, errors.New("a recording needs either a Path or Data")
	case r.Path == "":
		return f.transcriber.TranscribeReader(ctx, bytes.NewReader(r.Data), options...)
	case !strings.Contains(r.Path, "://"):
		return f.transcriber.TranscribeFile(ctx, r.Path, options...)
	}
	system, err := filesystem.New(ctx, r.Path)
	if err != nil {
		return none, rows.Fatal(err)
	}
	defer system.Close()
	file, err := system.OpenRead(ctx, r.Path)
	if err != nil {
		return none, errors.WithStack(err)
	}
	defer file.Close()
	return f.transcriber.TranscribeReader(ctx, file, options...)
}
