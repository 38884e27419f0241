// Embed is a Beam pipeline from Parquet files of texts to a Parquet file of vectors.
//
//	go run . -input 'docs/*.parquet' -output vectors.parquet
//
// The inputs need the columns id, of strings or integers, and text.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/fileio"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/ndbeam"
)

func init() { register.Function1x1(stop) }

func main() {
	model := flag.String("model", "hf://sentence-transformers/all-MiniLM-L6-v2", "a checkpoint's folder, or hf://OWNER/NAME")
	input := flag.String("input", "", "the Parquet files to read, as a pattern")
	output := flag.String("output", "", "the Parquet file to write")
	flag.Parse()
	beam.Init()
	if *input == "" || *output == "" {
		log.Fatal("-input and -output are required")
	}
	if err := checkOutput(*input, *output); err != nil {
		log.Fatal(err)
	}
	if err := beamx.Run(context.Background(), build(*model, *input, *output)); err != nil {
		log.Fatal(err)
	}
}

// checkOutput refuses an output that would replace an input, or be one in the next run.
func checkOutput(pattern, output string) error {
	// Either may be spelt in another way, or be reached through a link.
	folders, _ := filepath.Glob(filepath.Dir(pattern))
	inputs, _ := filepath.Glob(pattern)
	named, _ := filepath.Match(filepath.Base(pattern), filepath.Base(output))
	if named && isAmong(filepath.Dir(output), folders) || isAmong(output, inputs) {
		return errors.Errorf("-input matches %s; write the output elsewhere", output)
	}
	return nil
}

func isAmong(path string, paths []string) bool {
	info, _ := os.Stat(path)
	return slices.ContainsFunc(paths, func(other string) bool {
		otherInfo, _ := os.Stat(other)
		return os.SameFile(info, otherInfo)
	})
}

func build(model, input, output string) *beam.Pipeline {
	p, s := beam.NewPipelineWithRoot()
	files := fileio.MatchFiles(s, input, fileio.MatchEmptyDisallow())
	texts := beam.ParDo(s, read, fileio.ReadMatches(s, files, fileio.ReadUncompressed()))

	// The reshuffle lets the runner spread one file's texts over its workers.
	vectors, failures := ndbeam.Embed(s, ndbeam.Config{Path: model}, beam.Reshuffle(s, texts))

	beam.ParDo0(s, stop, failures)
	beam.ParDo0(s, &writeFn{Path: output}, beam.GroupByKey(s, beam.AddFixedKey(s, vectors)))
	return p
}

// stop fails the job. A pipeline that should go on would write its failures to a file.
func stop(failure ndbeam.Failure) error {
	return errors.Errorf("the text %q: %s", failure.ID, failure.Error)
}
