package main

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
)

const (
	side     = 8  // pixels along each edge of a digit
	maxPixel = 16 // the darkest value
)

type sample struct {
	label  int
	pixels []float32
}

func readSamples() ([]sample, error) {
	file, err := files.Open("heldout.csv")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, err
	}
	var samples []sample
	for _, row := range rows[1:] {
		values := make([]float32, len(row))
		for i, field := range row {
			n, err := strconv.Atoi(field)
			if err != nil {
				return nil, err
			}
			values[i] = float32(n)
		}
		samples = append(samples, sample{label: int(values[0]), pixels: values[1:]})
	}
	return samples, nil
}

// draw prints samples side by side, each above what the model made of it.
func draw(out io.Writer, samples []sample, predictions []prediction) {
	const shades = " .:+#"
	for y := range side {
		var line strings.Builder
		for _, s := range samples {
			for _, pixel := range s.pixels[y*side:][:side] {
				shade := shades[int(pixel)*(len(shades)-1)/maxPixel]
				line.Write([]byte{shade, shade})
			}
			line.WriteString("   ")
		}
		fmt.Fprintln(out, strings.TrimRight(line.String(), " "))
	}
	for _, p := range predictions[:len(samples)] {
		fmt.Fprintf(out, "%-19s", fmt.Sprintf("   %d (%.1f%%)", p.digit, 100*p.confidence))
	}
	fmt.Fprint(out, "\n\n")
}
