package main

import (
	"fmt"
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
	case f.Failure != "":
		return "failed"
	}
	return show(f)
}

// percentiles marks a p99 from so few calls that it is the slowest of them.
func percentiles(f *figure) string {
	text := loadgen.Time(f.P50) + " / " + loadgen.Time(f.P99)
	if f.Calls < 100 {
		text += "†"
	}
	return text
}

func throughput(f *figure) string { return loadgen.Number(f.Rate) }

func megabytes(f *figure) string { return fmt.Sprintf("%.0f MB", float64(f.PeakRSS)/1e6) }

func accuracy(f *figure) string {
	if f.Cosine != 0 {
		return fmt.Sprintf("cosine %.4f", f.Cosine)
	}
	return fmt.Sprintf("%.0e", f.MaxError)
}

// tableOf gives each entrant a row.
func tableOf(rec *record, header []string, columns ...func(*figure) string) table {
	t := table{header}
	for _, f := range rec.Figures {
		row := []string{f.Name}
		for _, column := range columns {
			row = append(row, f.cell(column))
		}
		t = append(t, row)
	}
	return t
}

func loadTable(rec *record) table {
	return tableOf(rec, []string{"Setting", "Calls/s", "p50 / p99", "OS threads", "Peak RSS"},
		throughput, percentiles, func(f *figure) string { return fmt.Sprint(f.Threads) }, megabytes)
}

func operationTable(rec *record) table {
	return tableOf(rec, []string{"Operation", "Median time"}, func(f *figure) string { return loadgen.Time(f.P50) })
}
