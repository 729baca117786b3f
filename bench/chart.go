package main

import (
	"fmt"
	"slices"
	"strings"
)

// A panel has a bar for each contender that ran its case. Bars start at zero.
type panel struct {
	title  string
	of     string
	figure figure
}

// In two columns, read across.
var panels = []panel{
	{"Identity: records a second", "identity", recordsPerSecond},
	{"JSON: peak MiB resident (less is better)", "json", peakMiB},
	{"JSON: records a second", "json", recordsPerSecond},
	{"JSON: records a CPU-second", "json", recordsPerCPUSecond},
	{"Counter: records a second", "counter", recordsPerSecond},
	{"Counter: records a CPU-second", "counter", recordsPerCPUSecond},
	{"Latency: p50 ms (less is better)", "latency", p50Ms},
	{"Latency: p99 ms (less is better)", "latency", p99Ms},
}

const (
	chartMargin = 16
	panelWidth  = 440
	labelWidth  = 150
	longestBar  = 200
	barPitch    = 22
	titleHeight = 24
)

// chart draws the comparison as SVG, or nothing if none of it was run.
func (r results) chart() string {
	var drawn strings.Builder
	top := chartMargin
	for pair := range slices.Chunk(panels, 2) {
		mostBars := 0
		for column, p := range pair {
			mostBars = max(mostBars, r.drawPanel(&drawn, p, chartMargin+column*panelWidth, top))
		}
		if mostBars > 0 {
			top += titleHeight + mostBars*barPitch + chartMargin
		}
	}
	if drawn.Len() == 0 {
		return ""
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="13" fill="#1f2933">
<title>Ichido beside Kafka Streams: medians, with lines from the least run to the greatest</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%[3]s</svg>
`, 2*(panelWidth+chartMargin), top, drawn.String())
}

func (r results) drawPanel(svg *strings.Builder, p panel, left, top int) (bars int) {
	greatest := 0.0
	for _, c := range contenders {
		greatest = slices.Max(append(r.values(p.of, c, p.figure), greatest))
	}
	if greatest == 0 {
		return 0
	}
	fmt.Fprintf(svg, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", left, top+14, p.title)
	zero := float64(left + labelWidth)
	x := func(value float64) float64 { return zero + value/greatest*longestBar }
	for _, c := range contenders {
		values := r.values(p.of, c, p.figure)
		if len(values) == 0 {
			continue
		}
		colour := "#b8c2cc"
		if c == ichido {
			colour = "#3b82d6"
		}
		y, middle := top+titleHeight+bars*barPitch, median(values)
		fmt.Fprintf(svg, `<text x="%d" y="%d">%s</text>`, left, y+13, c.title())
		fmt.Fprintf(svg, `<rect x="%.0f" y="%d" width="%.1f" height="16" fill="%s"/>`, zero, y, x(middle)-zero, colour)
		fmt.Fprintf(svg, `<path d="M%.1f %dH%.1f" stroke="#1f2933"/>`, x(slices.Min(values)), y+8, x(slices.Max(values)))
		fmt.Fprintf(svg, `<text x="%.1f" y="%d">%s</text>`+"\n", x(slices.Max(values))+6, y+13, number(middle))
		bars++
	}
	return bars
}
