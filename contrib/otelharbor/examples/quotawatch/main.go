// Quotawatch calls the fake service steadily, and serves Prometheus metrics on
// loopback while the daily quota runs down and credits take over.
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

func main() {
	port := flag.Int("port", 9464, "the loopback port for /metrics; 0 picks one")
	flag.Parse()
	client, metrics, err := instrumentedClient(linkharbortest.New(), linkharbor.WithLogger(slog.Default()))
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(*port)))
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Handler: metrics, ReadHeaderTimeout: 10 * time.Second}
	go func() { log.Fatal(server.Serve(listener)) }()
	fmt.Printf("calling the fake service; metrics at http://%s/metrics; Ctrl-C stops\n", listener.Addr())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for tick := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-tick {
		_, _ = client.ListPages(ctx) // failures show in the log and the metrics
	}
}

func instrumentedClient(fake *linkharbortest.Server, opts ...linkharbor.Option) (*linkharbor.Client, http.Handler, error) {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry))
	if err != nil {
		return nil, nil, err
	}
	meters := metric.NewMeterProvider(metric.WithReader(reader))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	fake.SetLatency(80 * time.Millisecond)
	fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 2500, Used: 1840, UsedByOthers: 120, PaidRequests: 10_400, IPsUsed: 1, IPsLimit: 3})
	client, err := fake.Client(append(opts, otelharbor.Instrument(otelharbor.WithMeterProvider(meters)))...)
	return client, mux, err
}
