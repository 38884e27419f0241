package job

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
)

// batch is some consecutive rows. A fixed number of them go round from the reader to a worker to
// the writer and back, with their buffers, and that is what bounds the memory.
type batch struct {
	first, rows  int            // its place among all rows
	chunks       []source.Chunk // one for each source
	results      []sink.Result
	written, cut int // the shard's rows in results, and the texts among them that were cut
	bad          []badRow
	done         chan error
}

type badRow struct {
	row     int
	err     error
	refused bool // by the model
}

// errEnough ends a batch at a bad row, where the job will end too.
var errEnough = errors.New("the job ends at this row")

// process turns a batch's rows into results, and a list of the bad ones.
func (j *job) process(ctx context.Context, b *batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.results, b.bad, b.written, b.cut = b.results[:0], b.bad[:0], 0, 0
	for i, s := range j.sources {
		s.Decode(&b.chunks[i])
	}
	good := make([]int, 0, b.rows)
	for row := range b.rows {
		if err := j.rowError(b, row); err != nil {
			j.reject(b, badRow{row: row, err: err})
		} else {
			good = append(good, row)
		}
	}
	if err := j.work.process(ctx, b, good); err != nil && !errors.Is(err, errEnough) {
		return err
	}
	slices.SortFunc(b.bad, func(x, y badRow) int { return x.row - y.row })
	return nil
}

func (j *job) rowError(b *batch, row int) error {
	for i, s := range j.sources {
		r := &b.chunks[i].Rows[row]
		if r.Err == nil && i == j.ids {
			if r.Err = j.sink.CheckID(r.ID); !utf8.ValidString(r.ID.Text) {
				r.Err = errors.Errorf("the id %.60q is not UTF-8; save the file as UTF-8", r.ID.Text)
			}
		}
		for _, texts := range b.chunks[i].Texts {
			if r.Err == nil && !utf8.ValidString(texts[row]) {
				r.Err = errors.Errorf("the text %.60q is not UTF-8; save the file as UTF-8", texts[row])
			}
		}
		if r.Err != nil {
			return errors.Wrap(r.Err, s.Locate(*r))
		}
	}
	return nil
}

// reject records a bad row, and reports whether it did: another shard's is left to that shard.
func (j *job) reject(b *batch, bad badRow) bool {
	own := j.begin <= b.first+bad.row && b.first+bad.row < j.end
	if own {
		b.bad = append(b.bad, bad)
	}
	return own
}

// refuse records a row that the model failed on, and returns errEnough if the job will end there.
func (j *job) refuse(b *batch, row int, err error) error {
	if j.reject(b, badRow{row, errors.Wrap(err, j.locate(b, row)), true}) && !j.Source.SkipBadRows {
		return errEnough
	}
	return nil
}

func (j *job) locate(b *batch, row int) string {
	places := make([]string, len(j.sources))
	for i, s := range j.sources {
		places[i] = s.Locate(b.chunks[i].Rows[row])
	}
	return strings.Join(places, " and ")
}

// addResult starts a result with the ids of the rows at some places, and no columns.
func (j *job) addResult(b *batch, places []int) *sink.Result {
	b.results, b.written = extended(b.results), b.written+len(places)
	r := &b.results[len(b.results)-1]
	r.Columns, r.IDs = r.Columns[:0], r.IDs[:0]
	for _, row := range places {
		if j.ids >= 0 {
			r.IDs = append(r.IDs, b.chunks[j.ids].Rows[row].ID)
		} else if j.idName != "" {
			r.IDs = append(r.IDs, source.ID{Text: strconv.Itoa(b.first + row), Number: true})
		}
	}
	return r
}

// extended is s with one more element, which keeps any buffers from its last use.
func extended[T any](s []T) []T { return slices.Grow(s, 1)[:len(s)+1] }

// selected returns those of a model's outputs that the user asked for.
func selected[T any](all []T, names, wanted []string) (chosen []T, _ error) {
	if wanted == nil {
		return all, nil
	}
	for k, name := range wanted {
		i := slices.Index(names, name)
		if i < 0 {
			return nil, errors.Errorf("the model has no output %q; it returns %s", name, strings.Join(names, ", "))
		}
		if !slices.Contains(wanted[:k], name) {
			chosen = append(chosen, all[i])
		}
	}
	return chosen, nil
}
