// Transcribe prints what is said in a sound file, with the time of each part.
//
//	go run ./examples/transcribe talk.mp3
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/ndtorch/ndtorch/hub"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

func main() {
	name := flag.String("model", "openai/whisper-base", "a checkpoint's name")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: transcribe [-model NAME] FILE")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := transcribe(ctx, os.Stdout, *name, flag.Arg(0))
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func transcribe(ctx context.Context, out io.Writer, name, path string) error {
	dir, err := hub.Fetch(ctx, name)
	if err != nil {
		return err
	}
	transcriber, err := pipeline.LoadTranscriber(dir, pipeline.WithPrecision(model.Int8))
	if err != nil {
		return err
	}
	defer transcriber.Close()

	transcript, err := transcriber.TranscribeFile(ctx, path, pipeline.OnProgress(func(done, _ time.Duration) {
		log.Printf("%v done", done.Round(time.Second))
	}))
	for _, segment := range transcript.Segments {
		fmt.Fprintf(out, "%v\t%s\n", segment.Start.Round(time.Second), segment.Text)
	}
	return err
}
