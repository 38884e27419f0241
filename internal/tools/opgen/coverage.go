package main

import (
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/tools/opgen/recording"
)

// checkCoverage fails unless each operator has been recorded with several dtypes, one
// of which works, and, if it takes arrays, with empty, 0-dimensional and non-contiguous ones.
func checkCoverage(operators []*operator, cases []recording.Case) error {
	byName := map[string][]recording.Case{}
	for _, c := range cases {
		byName[c.Name] = append(byName[c.Name], c)
	}
	var gaps []string
	for _, op := range operators {
		dtypes, forms, works := map[string]bool{}, map[string]bool{}, false
		for _, c := range byName[op.name] {
			dtypes[c.DType], forms[c.Form], works = true, true, works || !c.Fails
		}
		switch {
		case !works:
			gaps = append(gaps, op.name+" has no case that works")
		case len(dtypes) < 2:
			gaps = append(gaps, op.name+" has cases of one dtype only")
		case op.receiver != "m" && (!forms["empty"] || !forms["scalar"] || !forms["strided"]):
			gaps = append(gaps, op.name+" lacks an empty, a 0-dimensional or a non-contiguous case")
		}
	}
	if len(gaps) > 0 {
		return errors.Errorf("add cases to scripts/fixtures/ops.py, and run it:\n\t%s", strings.Join(gaps, "\n\t"))
	}
	return nil
}
