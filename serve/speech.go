package serve

import (
	"bytes"
	"context"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve/internal/wire"
)

func transcribe(ctx context.Context, x *exchange, s *settings, body []byte) (any, error) {
	asked, err := wire.ParseTranscription(body, x.request.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	t, err := choose[*pipeline.Transcriber](x, s, asked.Model)
	if err != nil {
		return nil, err
	}
	// A few bytes can hold hours, and some files tell their length only as they are read.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	tooLong := wire.Invalid("file", "lasts more than the server's limit of %v; send it in parts", s.limits.Sound)
	watch := pipeline.OnProgress(func(done, total time.Duration) {
		if max(done, total) > s.limits.Sound {
			cancel(tooLong)
		}
	})
	heard, err := t.TranscribeReader(ctx, bytes.NewReader(asked.Sound), watch, pipeline.InLanguage(asked.Language), pipeline.WithHint(asked.Hint))
	if errors.Is(context.Cause(ctx), tooLong) {
		return nil, tooLong
	} else if err != nil {
		return nil, err
	}
	return asked.Answer(heard), nil
}
