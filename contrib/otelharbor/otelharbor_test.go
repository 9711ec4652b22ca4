package otelharbor_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/linkharbor/linkharbor/contrib/otelharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func ExampleInstrument() {
	spans := tracetest.NewSpanRecorder()
	tracers := trace.NewTracerProvider(trace.WithSpanProcessor(spans))
	client, err := linkharbortest.New().Client(otelharbor.Instrument(otelharbor.WithTracerProvider(tracers)))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := client.ListPages(context.Background()); err != nil {
		log.Fatal(err)
	}
	for _, span := range spans.Ended() {
		fmt.Println(span.Name())
	}
	// Output:
	// linkharbor token exchange
	// linkharbor wait
	// GET
}

// collect returns each series' value, or its count if it is a histogram.
func collect(t *testing.T, reader metric.Reader) map[string]float64 {
	var data metricdata.ResourceMetrics
	require.NoError(t, reader.Collect(t.Context(), &data))
	series := map[string]float64{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		add := func(labels attribute.Set, value float64) {
			series[m.Name+"{"+labels.Encoded(attribute.DefaultEncoder())+"}"] = value
		}
		var whole []metricdata.DataPoint[int64]
		switch data := m.Data.(type) {
		case metricdata.Gauge[int64]:
			whole = data.DataPoints
		case metricdata.Sum[int64]:
			whole = data.DataPoints
		case metricdata.Gauge[float64]:
			add(data.DataPoints[0].Attributes, data.DataPoints[0].Value)
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				add(point.Attributes, float64(point.Count))
			}
		}
		for _, point := range whole {
			add(point.Attributes, float64(point.Value))
		}
	}
	return series
}

func TestMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := metric.NewManualReader()
		fake, client := linkharbortest.Start(t, otelharbor.Instrument(
			otelharbor.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))), otelharbor.WithAttributes(attribute.String("w", "a"))))
		fake.Inject(linkharbortest.Fault{Status: 429})
		_, err := client.ListPages(t.Context())
		require.NoError(t, err)
		assert.NotContains(t, collect(t, reader), "linkharbor.daily.room{w=a}", "unknown is not zero")

		fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 1000, Used: 799, UsedByOthers: 50, PaidRequests: 42_000})
		_, err = client.ListPages(t.Context())
		require.NoError(t, err)
		const request = "http.request.method=GET,http.response.status_code=%d,server.address=linkharbor.test,server.port=443,w=a}"
		before := collect(t, reader)
		assert.Subset(t, before, map[string]float64{
			"http.client.request.duration{" + fmt.Sprintf(request, 200):                2,
			"http.client.request.duration{error.type=429," + fmt.Sprintf(request, 429): 1,
			"linkharbor.wait.duration{cause=rate_limited,w=a}":                         1,
			"linkharbor.waiting{cause=rate_limited,w=a}":                               0,
			"linkharbor.token.exchanges{background=false,w=a}":                         1,
			"linkharbor.rate.remaining{bucket=user,w=a}":                               598,
			"linkharbor.daily.free_remaining{w=a}":                                     200,
			"linkharbor.daily.room{w=a}":                                               150,
			"linkharbor.credits.remaining{w=a}":                                        4.2,
			"linkharbor.alert.active{kind=daily_low,w=a}":                              1,
		})

		for i := range 500 {
			name := fmt.Sprint("X", i)
			fake.Inject(linkharbortest.Fault{Status: 404, Body: `{"error":"` + name + `"}`, Header: http.Header{
				"X-RateLimit-Bucket": {name}, "X-RateLimit-Limit": {"9"}, "X-RateLimit-Remaining": {"9"},
			}})
			require.Error(t, client.Do(t.Context(), name, "/v1/"+name, nil, nil))
		}
		assert.Less(t, len(collect(t, reader)), len(before)+40, "labels are bounded")
	})
}

func TestSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorded := tracetest.NewSpanRecorder()
		tracers := trace.NewTracerProvider(trace.WithSpanProcessor(recorded))
		fake, client := linkharbortest.Start(t, otelharbor.Instrument(otelharbor.WithTracerProvider(tracers)))
		fake.SetLatency(time.Second)
		fake.Inject(linkharbortest.Fault{Status: 503})
		ctx, parent := tracers.Tracer("test").Start(t.Context(), "job")
		require.NoError(t, client.Do(ctx, "GET", "/v1/pages?q=private", nil, nil))

		spans := recorded.Ended()
		require.Len(t, spans, 5)
		for _, span := range spans {
			assert.Equal(t, parent.SpanContext().SpanID(), span.Parent().SpanID())
		}
		failed, wait, repeated := spans[2], spans[3], spans[4]
		assert.Equal(t, codes.Error, failed.Status().Code)
		assert.Contains(t, wait.Attributes(), attribute.String("cause", "backoff"))
		assert.Equal(t, time.Second, repeated.EndTime().Sub(repeated.StartTime()))
		assert.Subset(t, repeated.Attributes(), []attribute.KeyValue{
			attribute.String("url.full", "https://linkharbor.test/v1/pages"), attribute.Int("http.request.resend_count", 1),
		})
	})
}

func TestAnExchangeIsAnHTTPRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := metric.NewManualReader()
		recorded := tracetest.NewSpanRecorder()
		_, client := linkharbortest.Start(t, otelharbor.Instrument(
			otelharbor.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))),
			otelharbor.WithTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(recorded))),
		))

		_, err := client.ListPages(t.Context())
		require.NoError(t, err)

		assert.ElementsMatch(t, []attribute.KeyValue{
			attribute.String("http.request.method", "POST"),
			attribute.String("server.address", "linkharbor.test"),
			attribute.Int("server.port", 443),
			attribute.String("url.full", "https://linkharbor.test/v1/token"),
			attribute.Int("http.response.status_code", 200),
			attribute.Bool("background", false),
		}, recorded.Ended()[0].Attributes())

		const labels = "http.request.method=POST,http.response.status_code=200,server.address=linkharbor.test,server.port=443"
		assert.Subset(t, collect(t, reader), map[string]float64{"http.client.request.duration{" + labels + "}": 1})
	})
}

func TestAFailedSpanIsDescribedOnlyIfItsStatusGivesNoReason(t *testing.T) {
	for errorType, c := range map[string]struct {
		fault     linkharbortest.Fault
		described bool
	}{
		"404":           {linkharbortest.Fault{Status: 404, Body: `{"error":"not_found"}`}, false},
		"500":           {linkharbortest.Fault{Status: 500}, false},
		"invalid_reply": {linkharbortest.Fault{Status: 200, Body: `[1]`}, true},
		"_OTHER":        {linkharbortest.Fault{}, true}, // The connection drops.
	} {
		t.Run(errorType, func(t *testing.T) {
			recorded := tracetest.NewSpanRecorder()
			tracers := trace.NewTracerProvider(trace.WithSpanProcessor(recorded))
			fake, client := linkharbortest.Start(t, otelharbor.Instrument(otelharbor.WithTracerProvider(tracers)))
			fake.Inject(c.fault)

			var out struct{}
			require.Error(t, client.Do(t.Context(), "LOCK", "/v1/pages", nil, &out))

			span := recorded.Ended()[2]
			assert.Equal(t, "HTTP", span.Name())
			assert.Equal(t, codes.Error, span.Status().Code)
			assert.Equal(t, c.described, span.Status().Description != "", span.Status().Description)
			assert.Subset(t, span.Attributes(), []attribute.KeyValue{
				attribute.String("error.type", errorType),
				attribute.String("http.request.method_original", "LOCK"),
			})
		})
	}
}

func TestACheckIsMarkedAndIsNoResend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recorded := tracetest.NewSpanRecorder()
		tracers := trace.NewTracerProvider(trace.WithSpanProcessor(recorded))
		fake, client := linkharbortest.Start(t, otelharbor.Instrument(otelharbor.WithTracerProvider(tracers)))

		// After several calls have failed, the client checks whether the whole service is down.
		fake.Handle("PUT /v1/rows/{id}", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(500) })
		for id := range 4 {
			require.Error(t, client.Do(t.Context(), "PUT", fmt.Sprint("/v1/rows/", id), nil, nil))
		}

		// The calls are PUTs, so every GET is a check.
		checks := 0
		for _, span := range recorded.Ended() {
			attributes := attribute.NewSet(span.Attributes()...)
			isCheck := span.Name() == "GET"
			assert.Equal(t, isCheck, attributes.HasValue("linkharbor.check"))

			if isCheck {
				checks++
				assert.False(t, attributes.HasValue("http.request.resend_count"))
			}
		}
		assert.Positive(t, checks)
	})
}

func TestA304IsNoError(t *testing.T) {
	recorded := tracetest.NewSpanRecorder()
	fake, client := linkharbortest.Start(t, otelharbor.Instrument(otelharbor.WithTracerProvider(trace.NewTracerProvider(trace.WithSpanProcessor(recorded)))))
	fake.Inject(linkharbortest.Fault{Status: 304})
	require.Error(t, client.Do(t.Context(), "GET", "/v1/pages", nil, nil))
	span := recorded.Ended()[2]
	assert.Contains(t, span.Attributes(), attribute.Int("http.response.status_code", 304))
	assert.NotContains(t, span.Attributes(), attribute.String("error.type", "304"))
	assert.Equal(t, codes.Unset, span.Status().Code)
}

func TestAnOutageIsMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader := metric.NewManualReader()
		fake, client := linkharbortest.Start(t, otelharbor.Instrument(otelharbor.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader)))))
		fake.Inject(linkharbortest.Maintenance(time.Minute))
		_, err := client.ListPages(t.Context())
		require.NoError(t, err)
		assert.Subset(t, collect(t, reader), map[string]float64{
			"linkharbor.outages{}": 1, "linkharbor.alert.active{kind=outage}": 0, "linkharbor.wait.duration{cause=outage}": 1,
		})
	})
}
