package main

import (
	"fmt"
	"html"
	"math"
	"strings"

	"github.com/ndtorch/ndtorch/internal/job/loadgen"
)

const chartTitle = "Speed against Python eager, at one thread and batch 1"

// The chart's layout, in pixels.
const (
	chartWidth = 760
	barLeft    = 210
	barSpan    = 400 // the longest bar of a model
	rowHeight  = 20
)

// chart draws a bar for each runtime and model, as SVG. It is "" if there is nothing to draw.
func chart(all records) string {
	var body strings.Builder
	y := 32
	for _, net := range networks {
		if rec := all[speed(net, 1, 1).key]; rec != nil {
			y = drawBars(&body, y, net, rec)
		}
	}
	if body.Len() == 0 {
		return ""
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>%[3]s</title>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="12" y="24" font-size="16" font-weight="bold">%[3]s (longer is faster)</text>
%[4]s</svg>
`, chartWidth, y+12, chartTitle, body.String())
}

// drawBars draws one model's bars below top, and returns where they end.
func drawBars(w *strings.Builder, top int, net *network, rec *record) int {
	var names []string
	var speeds []float64
	longest := 0.0
	for _, r := range runtimes {
		v := target{measure: quickness, of: r.name + oneThread, against: eagerEntrants(net), atLeast: 1}.value(rec)
		if !math.IsNaN(v) {
			names, speeds, longest = append(names, r.name), append(speeds, v), max(longest, v)
		}
	}
	if names == nil {
		return top
	}
	y := top + 36
	fmt.Fprintf(w, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y-10, html.EscapeString(net.title))
	for i, name := range names {
		colour, width := "#afb8c1", speeds[i]/longest*barSpan
		if strings.HasPrefix(name, "ndtorch") {
			colour = "#0969da"
		}
		fmt.Fprintf(w, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barLeft-8, y+12, html.EscapeString(name))
		fmt.Fprintf(w, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`, barLeft, y, width, rowHeight-5, colour)
		fmt.Fprintf(w, `<text x="%.1f" y="%d">%.2f × (%s)</text>`+"\n", barLeft+width+6, y+12, speeds[i], loadgen.Time(rec.figure(name+oneThread).P50))
		y += rowHeight
	}
	return y
}
