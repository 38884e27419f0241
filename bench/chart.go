package main

import (
	"fmt"
	"html"
	"math"
	"strings"
)

const chartTitle = "Speed against the faster of ONNX Runtime and OpenVINO, in float32"

// The chart's layout, in pixels.
const (
	chartWidth = 760
	chartTop   = 60
	barLeft    = 240
	barSpan    = 440 // the longest bar
	rowHeight  = 26
	barHeight  = 10
)

// chart draws two bars for each model of the suite, as SVG.
func chart(list []standing) string {
	longest := 1.0
	for _, s := range list {
		if v := max(s.oneThread, s.allCores); v > longest {
			longest = v
		}
	}
	const dark, light = "#0969da", "#80ccff"
	var body strings.Builder
	bar := func(y int, ratio float64, colour string) {
		if width := ratio / longest * barSpan; !math.IsNaN(width) {
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, barLeft, y, width, barHeight, colour)
			fmt.Fprintf(&body, `<text x="%.1f" y="%d" font-size="10">%s</text>`, barLeft+width+4, y+barHeight-1, times(ratio))
		}
	}
	y := chartTop
	for _, s := range list {
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barLeft-8, y+15, html.EscapeString(s.net.title))
		bar(y, s.oneThread, dark)
		bar(y+barHeight+1, s.allCores, light)
		body.WriteString("\n")
		y += rowHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>%[3]s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-size="16" font-weight="bold">%[3]s</text>
<text x="12" y="44">Dark: one thread. Light: all cores. Past the line, ndtorch is faster.</text>
%[4]s<line x1="%.1[5]f" x2="%.1[5]f" y1="%[6]d" y2="%[7]d" stroke="#1f2328"/>
</svg>
`, chartWidth, y+12, chartTitle, body.String(), barLeft+barSpan/longest, chartTop-6, y)
}
