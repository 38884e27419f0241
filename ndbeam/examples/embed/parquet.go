package main

import (
	"bytes"
	"cmp"
	"context"
	"unicode/utf8"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/fileio"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/parquet-go/parquet-go"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/ndbeam"
)

type document struct {
	ID   *string `parquet:"id"`
	Text *string `parquet:"text"`
}

type vector struct {
	ID        string    `parquet:"id"`
	Embedding []float32 `parquet:"embedding,list"`
}

func init() {
	register.Function3x1(read)
	register.Emitter1[ndbeam.Text]()
	register.DoFn3x1[context.Context, int, func(*ndbeam.TextResult) bool, error](&writeFn{})
	register.Iter1[ndbeam.TextResult]()
}

// read holds the whole file in memory, since Beam's file systems cannot seek.
func read(ctx context.Context, file fileio.ReadableFile, emit func(ndbeam.Text)) error {
	data, err := file.Read(ctx)
	if err != nil {
		return err
	}
	documents, err := parquet.Read[document](bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return errors.Wrap(err, file.Metadata.Path)
	}
	for i, d := range documents {
		if d.ID == nil || d.Text == nil {
			return errors.Errorf("%s: row %d has no id or no text", file.Metadata.Path, i)
		}
		if !utf8.ValidString(*d.ID) { // The output has strings.
			return errors.Errorf("%s: the id of row %d is not text; save the ids as strings or integers", file.Metadata.Path, i)
		}
		emit(ndbeam.Text{ID: *d.ID, Text: *d.Text})
	}
	return nil
}

// writeFn writes all the results, in no order, to one file.
type writeFn struct{ Path string }

func (f *writeFn) ProcessElement(ctx context.Context, _ int, next func(*ndbeam.TextResult) bool) error {
	system, err := filesystem.New(ctx, f.Path)
	if err != nil {
		return err
	}
	defer system.Close()
	file, err := system.OpenWrite(ctx, f.Path)
	if err != nil {
		return err
	}
	w := parquet.NewGenericWriter[vector](file, parquet.MaxRowsPerRowGroup(10_000))
	for result := (ndbeam.TextResult{}); err == nil && next(&result); {
		_, err = w.Write([]vector{{result.ID, result.Embedding}})
	}
	return cmp.Or(err, w.Close(), file.Close())
}
