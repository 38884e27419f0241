package pipeline

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/internal/decode/speech"
	"github.com/ndtorch/ndtorch/internal/file/soundfile"
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/internal/network"
)

// Transcript is what was said in a recording. Silence has no text, no language and no segments.
type Transcript struct {
	Text string
	// Language is the code of the one that was spoken, such as "fr". It is empty if the model does not tell.
	Language string
	// Segments are the text's parts, in order. Each is a sentence or less, and fits a subtitle.
	Segments []Segment
	// Duration is that of the whole recording.
	Duration time.Duration
}

// Segment is a few seconds of speech. Its times count from the start of the recording.
type Segment struct {
	Start, End time.Duration
	Text       string
}

// TranscribeOption changes one call of a [Transcriber]. All but [OnProgress] need Whisper.
type TranscribeOption func(*transcription)

// InLanguage names the language that is spoken, by its code or its English name. By default, or with "",
// it is found from the first speech in each recording.
func InLanguage(language string) TranscribeOption {
	return func(t *transcription) { t.choices.Language = language }
}

// ToEnglish gives a translation in place of the words that were spoken.
func ToEnglish() TranscribeOption { return func(t *transcription) { t.choices.Translate = true } }

// WithHint gives a text that the speech is to resemble, such as one with the right spellings of its names.
// Whisper reads only its last 223 tokens.
func WithHint(text string) TranscribeOption { return func(t *transcription) { t.choices.Hint = text } }

// OnProgress has report told how much of the call's sound is done, and of how much. The total is 0 if only reading will tell.
// Reports come one at a time, and none after the call has returned.
func OnProgress(report func(done, total time.Duration)) TranscribeOption {
	return func(t *transcription) { t.report = report }
}

// Transcriber turns speech into text, with Whisper or with wav2vec2. For up to 30 s of sound, it gives the text of Whisper's
// greedy generate in transformers, or of the pipeline for CTC. A longer recording is cut at pauses, into windows that run together.
type Transcriber struct{ ear *ear }

// LoadTranscriber reads a checkpoint for speech recognition. Close the transcriber when done.
func LoadTranscriber(dir string, options ...Option) (*Transcriber, error) {
	return load(dir, options, network.Task{}, func(c *network.Checkpoint, s *settings) (*Transcriber, error) {
		e, err := loadEar(c, s)
		return &Transcriber{e}, err
	})
}

// Transcribe returns each clip's transcript. A clip may have any rate and any length.
func (t *Transcriber) Transcribe(ctx context.Context, clips []audio.Clip, options ...TranscribeOption) ([]Transcript, error) {
	transcripts := make([]Transcript, len(clips))
	err := t.call(ctx, options, func(ctx context.Context, call *transcription) error {
		sounds := make([]soundfile.Sound, len(clips))
		for i, clip := range clips {
			var err error
			if sounds[i], err = soundfile.Of(clip.Samples, clip.Rate); err != nil {
				return errors.WithMessagef(err, "clip %d", i)
			}
			call.expect(sounds[i])
		}
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(call.mostWindows)
		for i, sound := range sounds {
			group.Go(func() (err error) {
				transcripts[i], err = call.transcribe(ctx, sound)
				return errors.WithMessagef(err, "clip %d", i)
			})
		}
		return group.Wait()
	})
	if err != nil {
		return nil, err
	}
	return transcripts, nil
}

// TranscribeFile reads a file as [audio.Open] does, but a little at a time. So hours of sound take no more memory than minutes.
func (t *Transcriber) TranscribeFile(ctx context.Context, path string, options ...TranscribeOption) (Transcript, error) {
	return t.stream(ctx, options, func() (soundfile.Sound, error) { return soundfile.Open(path) })
}

// TranscribeReader is [Transcriber.TranscribeFile] for the bytes of a file.
func (t *Transcriber) TranscribeReader(ctx context.Context, r io.Reader, options ...TranscribeOption) (Transcript, error) {
	return t.stream(ctx, options, func() (soundfile.Sound, error) { return soundfile.Decode(r) })
}

// Stats returns the figures now. It works after Close too. An input is a window of sound, and each is a batch.
func (t *Transcriber) Stats() Stats { return orZero(t).ear.stats() }

// Close refuses new calls, waits for those in flight, and frees the model. Closing again does nothing.
func (t *Transcriber) Close() error { return orZero(t).ear.close() }

func (t *Transcriber) stream(ctx context.Context, options []TranscribeOption, open func() (soundfile.Sound, error)) (transcript Transcript, _ error) {
	err := t.call(ctx, options, func(ctx context.Context, call *transcription) error {
		sound, err := open()
		if err != nil {
			return blameFile(err)
		}
		call.expect(sound)
		transcript, err = call.transcribe(ctx, soundFile{sound})
		return err
	})
	return transcript, err
}

// soundFile is a sound whose errors are its file's fault.
type soundFile struct{ soundfile.Sound }

func (f soundFile) Read(samples []float32) (int, error) {
	n, err := f.Sound.Read(samples)
	return n, blameFile(err)
}

func blameFile(err error) error {
	if err == nil || errors.Is(err, io.EOF) || errors.As(err, new(native.NoLibraries)) {
		return err
	}
	return errors.WithStack(network.BadInput{Err: err})
}

// transcription is one call.
type transcription struct {
	*ear
	choices  speech.Choices
	listener speech.Listener

	mu          sync.Mutex
	report      func(done, total time.Duration)
	done, total time.Duration
}

func (t *Transcriber) call(ctx context.Context, options []TranscribeOption, run func(context.Context, *transcription) error) error {
	call := &transcription{ear: orZero(t).ear}
	if call.ear == nil {
		return errors.WithStack(errNoPipeline)
	}
	for _, option := range options {
		if option != nil {
			option(call)
		}
	}
	return call.pass(ctx, func() (err error) {
		call.listener = speech.Listener{Longest: call.longest, Places: call.places, Advance: call.advance}
		if call.listener.Hear, call.listener.Language, err = call.hearer(call.choices); err != nil {
			return errors.WithStack(network.BadInput{Err: err})
		}
		admitted, err := call.admit(ctx)
		if err == nil {
			err = run(admitted, call)
		}
		if err != nil && ctx.Err() != nil {
			return errors.WithStack(ctx.Err())
		}
		return err
	})
}

func (t *transcription) expect(sound soundfile.Sound) {
	t.total += speech.Length(max(sound.Len(), 0), sound.Rate())
}

// advance keeps within the total, which resampling may pass by a part of a sample.
func (t *transcription) advance(more time.Duration) {
	if t.report == nil || more == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.done += more; t.total > 0 {
		t.done = min(t.done, t.total)
	}
	t.report(t.done, t.total)
}

// transcribe closes the sound.
func (t *transcription) transcribe(ctx context.Context, sound soundfile.Sound) (Transcript, error) {
	sound, err := soundfile.Resample(sound, t.rate)
	if err != nil {
		return Transcript{}, err
	}
	defer sound.Close()
	heard, length, err := t.listener.Listen(ctx, sound)
	if err != nil {
		return Transcript{}, err
	}
	transcript := Transcript{Text: speech.Text(heard.Words), Language: heard.Language, Duration: length}
	for _, segment := range speech.Segments(heard.Words, length) {
		transcript.Segments = append(transcript.Segments, Segment(segment))
	}
	return transcript, nil
}
