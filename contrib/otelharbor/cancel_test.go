package otelharbor_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/linkharbor/linkharbor/contrib/otelharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func TestACancelledCallIsNoErrorButATimeoutIs(t *testing.T) {
	for name, c := range map[string]struct {
		hangs       string
		cancelAfter time.Duration
		isError     bool
	}{
		"cancelled in flight":     {hangs: "/v1/pages", cancelAfter: time.Second},
		"cancelled while waiting": {hangs: "/v1/token", cancelAfter: time.Second},
		"out of time in flight":   {hangs: "/v1/pages", cancelAfter: time.Hour, isError: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				reader := metric.NewManualReader()
				recorded := tracetest.NewSpanRecorder()
				fake, client := linkharbortest.Start(t, otelharbor.Instrument(
					otelharbor.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))),
					otelharbor.WithTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(recorded))),
				))
				fake.Inject(linkharbortest.Fault{Path: c.hangs, Hang: true})

				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
				defer time.AfterFunc(c.cancelAfter, cancel).Stop()
				_, err := client.ListPages(ctx)
				require.Error(t, err)

				spans := recorded.Ended()
				assert.Equal(t, c.isError, spans[len(spans)-1].Status().Code == codes.Error)

				series := strings.Join(slices.Collect(maps.Keys(collect(t, reader))), "\n")
				assert.Equal(t, c.isError, strings.Contains(series, "error.type"), series)

				// This lets an exchange that hangs end.
				time.Sleep(time.Minute)
			})
		})
	}
}
