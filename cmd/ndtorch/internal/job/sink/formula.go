package sink

import (
	stdcsv "encoding/csv"
	"io"
	"regexp"
	"strings"

	"github.com/pkg/errors"
)

// guard goes before a cell that a spreadsheet would otherwise run.
const guard = "'"

var signedNumber = regexp.MustCompile(`^ *[-+](\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)? *$`)

func isFormula(text string) bool {
	start := strings.TrimLeft(text, " \t\r\n")
	return strings.IndexAny(start, "=+-@") == 0 && !signedNumber.MatchString(text) || strings.IndexAny(text, "\t\r") == 0
}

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
