// Package ndbeam runs a PyTorch model in an Apache Beam pipeline.
//
// [Predict] turns a collection of [Row] into one of the model's results. [Embed],
// [Rerank], [Classify], [Tag] and [Generate] run a checkpoint on a collection of [Text], and [Transcribe] on one of
// [Recording]. Each worker process loads the model once, and needs ndtorch's runtime, as any program does.
package ndbeam

import (
	"cmp"
	"crypto/rand"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/model"
)

const defaultBatchSize = 32

// Config says which model to run, and how.
type Config struct {
	// Path is the model's file, as the workers see it: a local path, or a URL
	// of a Beam file system that the program imports, such as gs://bucket/net.pt2.
	// For texts and recordings, it is a checkpoint's folder or hf://OWNER/NAME.
	Path string
	// BatchSize is the most rows in one call of the model. 0 means 32, or 256 for [Generate].
	BatchSize int
	// Precision is model.AsExported by default.
	Precision model.Precision
}

// Row is one element: a model's inputs or its outputs, without the batch dimension.
type Row struct {
	// ID is copied from an input to its result, or to its failure.
	ID      string
	Tensors []Tensor
}

// Failure is a row or a text that the model refused.
type Failure struct {
	ID, Error string
}

func init() {
	beam.RegisterType(reflect.TypeFor[Row]())
	beam.RegisterType(reflect.TypeFor[Failure]())
}

// Predict runs the model on a PCollection<Row>. Each row comes out once, with its
// timestamp and in its window: in results, a PCollection<Row>, or in failures, a
// PCollection<Failure>.
//
// Rows whose tensors have the same names, dtypes and shapes are stacked along a new
// dimension 0, so the model must treat its rows independently. Only the global
// window is batched; in any other, rows run one at a time.
//
// Like Beam's own transforms, Predict panics if the pipeline is built wrongly.
func Predict(s beam.Scope, config Config, rows beam.PCollection) (results, failures beam.PCollection) {
	if config.Path == "" || config.BatchSize < 0 {
		panic(errors.Errorf("ndbeam: Predict with %+v: Path must name a model, and BatchSize must not be negative", config))
	}
	return beam.ParDo2(s.Scope("ndbeam.Predict"), newPredictFn(config), rows)
}

func newPredictFn(config Config) *predictFn {
	return &predictFn{
		Key:       rand.Text(),
		Path:      config.Path,
		Precision: string(config.Precision),
		BatchSize: cmp.Or(config.BatchSize, defaultBatchSize),
	}
}
