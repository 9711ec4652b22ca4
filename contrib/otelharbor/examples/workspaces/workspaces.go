package workspaces

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"go.opentelemetry.io/otel/attribute"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/contrib/otelharbor"
)

// Pool holds a client for each workspace. It is safe for concurrent use.
type Pool struct {
	common    []linkharbor.Option
	onRefused func(name string, err error)

	mu         sync.Mutex
	workspaces map[string]workspace
}

type workspace struct {
	client  *linkharbor.Client
	metrics *prometheus.Registry
}

// NewPool returns an empty Pool whose clients all get the common options. onRefused is told of each
// workspace that is dropped because its key is refused.
func NewPool(onRefused func(name string, err error), common ...linkharbor.Option) *Pool {
	return &Pool{common: common, onRefused: onRefused, workspaces: map[string]workspace{}}
}

// Add makes a client for a workspace, in place of any that it had.
func (p *Pool) Add(name, keyID, keySecret string) error {
	// OpenTelemetry cannot remove a histogram's series, so each workspace gets a provider of its own.
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutTargetInfo())
	if err != nil {
		return err
	}
	instrument := otelharbor.Instrument(
		otelharbor.WithMeterProvider(metric.NewMeterProvider(metric.WithReader(reader))),
		otelharbor.WithAttributes(attribute.String("workspace", name)),
	)

	own := []linkharbor.Option{linkharbor.WithAPIKey(keyID, keySecret), instrument}
	client, err := linkharbor.NewClient(slices.Concat(p.common, own)...)
	if err != nil {
		return err
	}

	// AlertKeyLocked is no reason to drop a client: a lock-out is of the IP address, and ends by itself.
	client.OnAlert(func(a linkharbor.Alert) {
		if a.Kind == linkharbor.AlertKeyRefused && a.Active {
			p.dropRefused(name, client, a.Err)
		}
	})

	p.mu.Lock()
	defer p.mu.Unlock()
	p.workspaces[name] = workspace{client: client, metrics: registry}
	return nil
}

// dropRefused leaves the workspace alone if it has got another client meanwhile.
func (p *Pool) dropRefused(name string, client *linkharbor.Client, err error) {
	p.mu.Lock()
	isCurrent := p.workspaces[name].client == client
	if isCurrent {
		delete(p.workspaces, name)
	}
	p.mu.Unlock()

	if isCurrent {
		p.onRefused(name, err)
	}
}

// Drop forgets a workspace's client, with all its series.
func (p *Pool) Drop(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.workspaces, name)
}

// Client returns a workspace's client, if it has one.
func (p *Pool) Client(name string) (*linkharbor.Client, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()

	w, ok := p.workspaces[name]
	return w.client, ok
}

// Gather returns the metrics of all workspaces. Serve them with promhttp.HandlerFor(pool, ...).
func (p *Pool) Gather() ([]*dto.MetricFamily, error) {
	var registries prometheus.Gatherers

	p.mu.Lock()
	for _, w := range p.workspaces {
		registries = append(registries, w.metrics)
	}
	p.mu.Unlock()

	return registries.Gather()
}
