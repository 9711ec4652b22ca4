package otelharbor

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"

	"github.com/linkharbor/linkharbor"
)

const (
	other        = "_OTHER" // the conventions' name for whatever is not listed
	knownMethods = "GET HEAD POST PUT PATCH DELETE OPTIONS CONNECT TRACE"
	maxBuckets   = 16
)

func describeAttempt(a linkharbor.Attempt) (spanName string, labels []attribute.KeyValue) {
	spanName, method := a.Method, a.Method
	if !slices.Contains(strings.Fields(knownMethods), method) {
		spanName, method = "HTTP", other
	}
	labels = append(labels, semconv.HTTPRequestMethodKey.String(method))
	if u, err := url.Parse(a.URL); err == nil {
		port, _ := strconv.Atoi(u.Port()) // 0 for the scheme's own
		port = cmp.Or(port, map[string]int{"http": 80, "https": 443}[u.Scheme])
		labels = append(labels, semconv.ServerAddress(u.Hostname()), semconv.ServerPort(port))
	}
	if a.StatusCode != 0 {
		labels = append(labels, semconv.HTTPResponseStatusCode(a.StatusCode))
	}
	if a.Err != nil {
		labels = append(labels, errorType(a.Err))
	}
	return spanName, labels
}

func errorType(err error) attribute.KeyValue {
	var apiErr *linkharbor.APIError
	switch {
	case errors.As(err, &apiErr):
		return semconv.ErrorTypeKey.String(strconv.Itoa(apiErr.StatusCode))
	case errors.Is(err, context.DeadlineExceeded):
		return semconv.ErrorTypeKey.String("timeout")
	case errors.Is(err, context.Canceled):
		return semconv.ErrorTypeKey.String("canceled")
	}
	return semconv.ErrorTypeKey.String(other)
}

func cause(w linkharbor.Wait) attribute.KeyValue { return attribute.String("cause", string(w.Cause)) }

// bucketLabels bounds a label whose values the server chooses.
type bucketLabels struct {
	mu   sync.Mutex
	seen []string
}

func (b *bucketLabels) label(name string) attribute.KeyValue {
	b.mu.Lock()
	defer b.mu.Unlock()
	if name = cmp.Or(name, "user"); !slices.Contains(b.seen, name) {
		if len(b.seen) == maxBuckets {
			return attribute.String("bucket", other)
		}
		b.seen = append(b.seen, name)
	}
	return attribute.String("bucket", name)
}
