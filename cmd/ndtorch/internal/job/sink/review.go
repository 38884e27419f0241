package sink

import (
	"bytes"
	"cmp"
	stdcsv "encoding/csv"
	"io"
	"math"
	"os"
	"strings"

	"github.com/pkg/errors"
)

// Review reads the rows of a job's progress of version 1, which guarded some numbers too, and did not count.
// It returns how many cells are guarded, and whether the rows are as they would be written now.
func (s *Sink) Review() (guarded int, same bool, _ error) {
	if s.Format != "csv" {
		return 0, true, nil
	}
	written, err := s.files.read(Output)
	if err != nil {
		return 0, false, s.Wrap(err)
	}
	r := stdcsv.NewReader(written)
	r.FieldsPerRecord, r.ReuseRecord = -1, true
	for {
		cells, err := r.Read()
		if err != nil {
			return guarded, errors.Is(err, io.EOF), nil
		}
		for _, cell := range cells {
			switch text, quoted := strings.CutPrefix(cell, guard); {
			case quoted && signedNumber.MatchString(text):
				return 0, false, nil
			case quoted && isFormula(text):
				guarded++
			}
		}
	}
}

// EndsWith reports whether some results are, to the bit, the last that were written.
func (s *Sink) EndsWith(results []Result) (bool, error) {
	opts := s.Options
	opts.RowGroupBytes = math.MaxInt32 // The rows stay staged.
	again := New(&temporary{dir: s.files.Dir(), files: map[string]*os.File{}}, s.state, opts)
	defer again.files.Close()
	for i := range results {
		if !s.fits(layoutsOf(results[i].Columns)) {
			return false, nil
		}
		if err := again.Write(&results[i]); err != nil {
			return false, err
		}
	}
	for name, fresh := range again.files.opened {
		saved, err := s.files.open(name)
		if err != nil {
			return false, s.Wrap(err)
		}
		size := min(fresh.size, saved.size) // Some of the rows may have gone into a row group since.
		want, wantErr := fresh.tail(size)
		got, err := saved.tail(size)
		if err = cmp.Or(wantErr, err); err != nil || !bytes.Equal(got, want) {
			return false, s.Wrap(err)
		}
	}
	return true, nil
}
