package otelharbor

// This file makes the labels of metrics. Each new value of a label makes a new series,
// so every label here has only a few possible values.

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.37.0"

	"github.com/linkharbor/linkharbor"
)

const (
	// otherValue is what the conventions call any value that is not listed.
	otherValue = "_OTHER"

	// maxBuckets is how many of the server's buckets get a label of their own.
	maxBuckets = 16

	// userBucket is the bucket that the whole workspace shares.
	userBucket = "user"
)

// requestLabels returns the labels that the conventions for HTTP clients give a request.
func requestLabels(request finishedRequest) []attribute.KeyValue {
	method := request.method
	if !isStandardMethod(method) {
		method = otherValue
	}
	labels := []attribute.KeyValue{semconv.HTTPRequestMethodKey.String(method)}

	if target, err := url.Parse(request.url); err == nil {
		labels = append(labels, semconv.ServerAddress(target.Hostname()), semconv.ServerPort(portOf(target)))
	}

	gotReply := request.status != 0
	if gotReply {
		labels = append(labels, semconv.HTTPResponseStatusCode(request.status))
	}
	if request.err != nil {
		labels = append(labels, errorTypeLabel(request.err))
	}
	return labels
}

func isStandardMethod(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch,
		http.MethodDelete, http.MethodOptions, http.MethodConnect, http.MethodTrace:
		return true
	default:
		return false
	}
}

// portOf returns the port that target names, or else the usual one for its scheme.
func portOf(target *url.URL) int {
	// Atoi gives 0 for a URL that names no port.
	port, _ := strconv.Atoi(target.Port())
	if port != 0 {
		return port
	}

	switch target.Scheme {
	case "http":
		return 80
	case "https":
		return 443
	default:
		return 0
	}
}

// errorTypeLabel names the kind of err, and never uses its text. For a reply, the kind is
// its status, unless that is a success whose body was of no use.
func errorTypeLabel(err error) attribute.KeyValue {
	var apiErr *linkharbor.APIError
	isReply := errors.As(err, &apiErr)

	switch {
	case isReply && apiErr.StatusCode/100 == 2:
		return semconv.ErrorTypeKey.String("invalid_reply")
	case isReply:
		return semconv.ErrorTypeKey.String(strconv.Itoa(apiErr.StatusCode))
	case errors.Is(err, context.DeadlineExceeded):
		return semconv.ErrorTypeKey.String("timeout")
	default:
		return semconv.ErrorTypeKey.String(otherValue)
	}
}

func causeLabel(wait linkharbor.Wait) attribute.KeyValue {
	return attribute.String("cause", string(wait.Cause))
}
