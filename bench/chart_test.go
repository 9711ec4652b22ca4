package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

const (
	chartSpan                          = 3 * time.Minute
	plotLeft, plotWidth                = 60.0, 680.0
	plotTop, plotHeight, panelDistance = 40.0, 120.0, 190.0
)

// drawChart shows Remaining and the 429s of one saturating client, ours above
// retryablehttp's.
func drawChart(t *testing.T) string {
	w := job("chart", 0, 1, 16).with(func(w *workload) { w.start, w.duration = 0, chartSpan-time.Millisecond })
	var svg strings.Builder
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 770 390" font-family="sans-serif" font-size="13" fill="#24292f">` + "\n" +
		`<title>Remaining and 429s over three minutes</title><rect width="770" height="390" fill="#fff"/>` + "\n")
	for i, c := range []contender{sdk(), peers()[0]} {
		fmt.Fprintf(&svg, `<g transform="translate(%g %g)">`+"\n", plotLeft, plotTop+float64(i)*panelDistance)
		drawPanel(&svg, c.name, w, simulate(t, w, c, 0))
		svg.WriteString("</g>\n")
	}
	return svg.String() + "</svg>\n"
}

func drawPanel(svg *strings.Builder, name string, w workload, r result) {
	x := func(at time.Duration) float64 { return plotWidth * at.Seconds() / chartSpan.Seconds() }
	y := func(remaining int) float64 { return plotHeight * (1 - float64(remaining)/float64(w.limit)) }
	fmt.Fprintf(svg, `<text y="-16" font-size="15"><tspan font-weight="bold">%s</tspan>: %d calls, %d refused with 429</text>`+"\n", name, len(r.done), r.throttled)
	fmt.Fprintf(svg, `<text transform="translate(-42 %g) rotate(-90)" text-anchor="middle">Remaining</text>`+"\n", plotHeight/2)
	for _, level := range []int{0, w.limit / 2, w.limit} {
		fmt.Fprintf(svg, `<path d="M0 %[1]gh%[2]g" stroke="#d8dee4"/><text x="-8" y="%[1]g" dy="4" text-anchor="end">%[3]d</text>`+"\n", y(level), plotWidth, level)
	}
	for at := time.Duration(0); at <= chartSpan; at += 30 * time.Second {
		fmt.Fprintf(svg, `<text x="%.1f" y="%g" text-anchor="middle">%.0f s</text>`+"\n", x(at), plotHeight+20, at.Seconds())
	}
	path, refusals, drawnX := "M0 0", map[time.Duration]int{}, 0.0
	for _, reply := range r.replies {
		if reply.status == http.StatusTooManyRequests {
			refusals[reply.at.Truncate(time.Minute)]++
			fmt.Fprintf(svg, `<circle cx="%.1f" cy="%g" r="4" fill="#cf222e"/>`, x(reply.at), plotHeight)
		}
		if at := x(reply.at); at-drawnX >= 0.5 || reply.remaining == 0 {
			path, drawnX = path+fmt.Sprintf("H%.1fV%.1f", at, y(reply.remaining)), at
		}
	}
	fmt.Fprintf(svg, `<path d="%sH%g" fill="none" stroke="#0969da" stroke-width="2"/>`+"\n", path, plotWidth)
	for at := time.Duration(0); at < chartSpan; at += time.Minute {
		if refusals[at] > 0 {
			fmt.Fprintf(svg, `<text x="%.1f" y="%g" fill="#cf222e">%d × 429</text>`+"\n", x(at)+22, plotHeight-10, refusals[at])
		}
	}
}
