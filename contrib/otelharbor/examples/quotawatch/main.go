// Quotawatch shows the metrics of package otelharbor as Prometheus would scrape them. It
// calls the fake service four times a second until Ctrl-C, so it needs no account.
// Meanwhile it serves the metrics at http://127.0.0.1:9464/metrics.
//
// The fake's daily quota is nearly used up at the start. After a few minutes it runs out,
// and credits begin to pay for the calls.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/otelharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

const callInterval = 250 * time.Millisecond

func main() {
	port := flag.Int("port", 9464, "the loopback port for /metrics; 0 picks one")
	flag.Parse()

	client, metrics, err := instrumentedClient(linkharbortest.New(), linkharbor.WithLogger(slog.Default()))
	if err != nil {
		log.Fatal(err)
	}

	address, err := serveInBackground(metrics, *port)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("calling the fake service; metrics at http://%s/metrics; Ctrl-C stops\n", address)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	ticks := time.Tick(callInterval)
	for ctx.Err() == nil {
		// A failure shows in the log and in the metrics, so the error is not needed here.
		_, _ = client.ListPages(ctx)
		<-ticks
	}
}

// instrumentedClient gives fake a daily quota. It returns a client of fake, and a handler
// that serves that client's metrics at /metrics.
func instrumentedClient(
	fake *linkharbortest.Server, opts ...linkharbor.Option,
) (*linkharbor.Client, http.Handler, error) {
	// The exporter makes OpenTelemetry's metrics available in a Prometheus registry.
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry))
	if err != nil {
		return nil, nil, err
	}
	meters := metric.NewMeterProvider(metric.WithReader(reader))

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	fake.SetLatency(80 * time.Millisecond)
	fake.SetDailyQuota(linkharbortest.DailyQuota{
		Limit:        2500,
		Used:         1840,
		UsedByOthers: 120,
		PaidRequests: 10_400,
		IPsUsed:      1,
		IPsLimit:     3,
	})

	// This option is all that a client of the real service needs too.
	opts = append(opts, otelharbor.Instrument(otelharbor.WithMeterProvider(meters)))
	client, err := fake.Client(opts...)
	return client, mux, err
}

// serveInBackground serves handler on a loopback port until the process ends, and returns
// the address.
func serveInBackground(handler http.Handler, port int) (net.Addr, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}

	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		// Serve returns only if it fails.
		log.Fatal(server.Serve(listener))
	}()
	return listener.Addr(), nil
}
