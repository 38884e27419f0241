package main

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
)

// absent fills a cell that has no figure.
const absent = "–"

// table is a header and rows.
type table [][]string

func (t table) markdown() string {
	var b strings.Builder
	for i, row := range t {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			b.WriteString(strings.Repeat("| --- ", len(row)) + "|\n")
		}
	}
	return b.String()
}

func (t table) text() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, row := range t {
		fmt.Fprintln(w, strings.NewReplacer("`", "", "**", "").Replace(strings.Join(row, "\t")))
	}
	_ = w.Flush()
	return b.String()
}

// cell prints a figure that may be missing.
func (f *figure) cell(show func(*figure) string) string {
	switch {
	case f == nil:
		return absent
	case f.Inaccurate:
		return "inaccurate"
	case f.Failure != "":
		return "failed"
	}
	return show(f)
}

func medianTime(f *figure) string { return loadgen.Time(f.P50) }

func throughput(f *figure) string { return loadgen.Number(f.Rate) }

func megabytes(f *figure) string { return size(f.PeakRSS) }

func size(bytes int64) string { return fmt.Sprintf("%.0f MB", float64(bytes)/1e6) }

func accuracy(f *figure) string {
	if f.Same != 0 {
		return percent(f.Same)
	}
	if f.Cosine != 0 {
		return fmt.Sprintf("cosine %.4f", f.Cosine)
	}
	return fmt.Sprintf("%.0e", f.MaxError)
}

func threadCount(f *figure) string { return fmt.Sprint(f.Threads) }

func times(ratio float64) string {
	if math.IsNaN(ratio) {
		return absent
	}
	return fmt.Sprintf("%.2f×", ratio)
}

// percent rounds down, so that a near miss does not print as its target.
func percent(share float64) string {
	if math.IsNaN(share) {
		return absent
	}
	return fmt.Sprintf("%.0f%%", math.Floor(100*share))
}

// tableOf gives a row to each figure that is not nil.
func tableOf(figures []*figure, header []string, columns ...func(*figure) string) table {
	t := table{header}
	for _, f := range figures {
		if f == nil {
			continue
		}
		row := []string{f.Name}
		for _, column := range columns {
			row = append(row, f.cell(column))
		}
		t = append(t, row)
	}
	return t
}

// entrantTable has every entrant of a contest. A run prints it, and the page has only its section's tables.
func entrantTable(rec *record) table {
	return tableOf(rec.all(), []string{"Entrant", "Calls", "Rate", "p50", "p99", "Peak RSS", "Error"},
		func(f *figure) string { return fmt.Sprint(f.Calls) }, throughput, medianTime, func(f *figure) string { return loadgen.Time(f.P99) }, megabytes, accuracy)
}
