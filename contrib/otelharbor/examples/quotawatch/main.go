// Quotawatch serves the proxy at http://127.0.0.1:9464, and beside it, at /metrics, the metrics of
// package otelharbor as Prometheus would scrape them.
//
// With -account, the proxy serves the account in LH_KEY_ID and LH_KEY_SECRET, and sends only what its
// callers do. Without it, the proxy serves the fake, and quotawatch calls it four times a second. The
// fake's daily quota is nearly used up at the start. After a few minutes it runs out, and credits
// begin to pay for the calls.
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
	"github.com/linkharbor/linkharbor/proxy"
)

const callInterval = 250 * time.Millisecond

func main() {
	port := flag.Int("port", 9464, "the loopback port for the proxy and /metrics; 0 picks one")
	hasAccount := flag.Bool("account", false, "serve the account in LH_KEY_ID and LH_KEY_SECRET, in place of the fake")
	flag.Parse()

	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(*port)))
	if err != nil {
		log.Fatal(err)
	}

	// After the first Ctrl-C, a second one ends the program at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	if err := run(ctx, listener, *hasAccount); err != nil {
		log.Fatal(err)
	}
}

// run serves until ctx ends.
func run(ctx context.Context, listener net.Listener, hasAccount bool) error {
	baseURL := "http://" + listener.Addr().String()

	var config proxy.Config
	if !hasAccount {
		config = configFor(linkharbortest.New())
	}
	config.Addr = listener.Addr()
	config.Logger = slog.Default()

	handler, calls, err := watchedProxy(config)
	if err != nil {
		return err
	}
	calls.CheckKeys(ctx)

	fmt.Printf("export LH_BASE_URL=%s\n", baseURL)
	if !hasAccount {
		fmt.Printf("export LH_KEY_ID=%s\nexport LH_KEY_SECRET=%s\n", linkharbortest.KeyID, linkharbortest.KeySecret)
		go keepCalling(ctx, baseURL)
	}
	log.Printf("metrics at %s/metrics; Ctrl-C stops", baseURL)

	server := &http.Server{Handler: handler, ReadTimeout: time.Minute, IdleTimeout: time.Hour}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// This is the order that the proxy's Close asks for, so that no caller is left in doubt about a write.
	_ = listener.Close()
	calls.Close()
	time.Sleep(time.Second)

	return server.Shutdown(context.Background())
}

// watchedProxy returns a handler that serves a proxy, and that proxy's metrics at /metrics. It
// returns the proxy too.
func watchedProxy(config proxy.Config) (http.Handler, *proxy.Handler, error) {
	// The exporter makes OpenTelemetry's metrics available in a Prometheus registry.
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry))
	if err != nil {
		return nil, nil, err
	}
	meters := metric.NewMeterProvider(metric.WithReader(reader))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})

	// This option is all that any other client needs too.
	config.ClientOptions = append(config.ClientOptions, otelharbor.Instrument(otelharbor.WithMeterProvider(meters)))
	calls, err := proxy.New(config)
	if err != nil {
		return nil, nil, err
	}

	// A ServeMux would tidy odd paths and redirect to them, before the proxy could refuse them.
	both := func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			metrics.ServeHTTP(w, r)
		} else {
			calls.ServeHTTP(w, r)
		}
	}
	return http.HandlerFunc(both), calls, nil
}

// configFor gives fake a daily quota, and returns the Config of a proxy in front of it.
func configFor(fake *linkharbortest.Server) proxy.Config {
	fake.SetLatency(80 * time.Millisecond)
	fake.SetDailyQuota(linkharbortest.DailyQuota{
		Limit:        2500,
		Used:         1840,
		UsedByOthers: 120,
		PaidRequests: 10_400,
		IPsUsed:      1,
		IPsLimit:     3,
	})

	return proxy.Config{
		KeyID:         linkharbortest.KeyID,
		KeySecret:     linkharbortest.KeySecret,
		BaseURL:       linkharbortest.BaseURL,
		ClientOptions: []linkharbor.Option{linkharbor.WithHTTPClient(&http.Client{Transport: fake.Transport()})},
	}
}

// keepCalling stands for a program of the fake's workspace, which calls through the proxy.
func keepCalling(ctx context.Context, baseURL string) {
	client, err := linkharbor.NewClient(
		linkharbor.WithBaseURL(baseURL),
		linkharbor.WithAPIKey(linkharbortest.KeyID, linkharbortest.KeySecret),
	)
	if err != nil {
		log.Fatal(err)
	}

	ticks := time.Tick(callInterval)
	for ctx.Err() == nil {
		// A failure shows in the log and in the metrics, so the error is not needed here.
		_, _ = client.ListPages(ctx)
		<-ticks
	}
}
