package main

// This file makes the requests of "linkharbor check", and keeps what came back.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/linkharbor/linkharbor"
)

const (
	// It takes two replies to see whether X-RateLimit-Remaining falls.
	listingsWanted = 2

	maxExchangeReplyBytes = 1 << 20
)

// observations is all that the findings are made from.
type observations struct {
	requests     int       // how many were made, the exchange included
	gotToken     bool      // the exchange succeeded
	tokenSeconds float64   // the exchange's expires_in, or 0 if it gave no number
	listings     []listing // at most two, in order
	callErr      error     // the error of the call that failed, if one did
}

// listing is a reply to a request for the page list. It may have any status.
type listing struct {
	response linkharbor.Response
	pages    *linkharbor.PageList // nil if the call failed
	partial  error                // says why the list is only a part; nil if it is whole
	sent     time.Time            // when the call began, which for the first is before the exchange
	received time.Time
}

// observe exchanges the key for a token and lists the pages twice. A call that fails is
// one of the observations. The error is only for an environment that makes no client.
func observe(ctx context.Context, connection connection) (observations, error) {
	watcher := new(watcher)

	// Retries are off. They would hide the failures that the user wants to see, and each
	// exchange of a wrong key brings that key closer to being locked.
	client, err := connection.newClient(
		linkharbor.WithHTTPClient(&http.Client{Transport: watcher}),
		linkharbor.WithRetries(0, 0),
		linkharbor.WithRateLimitRetries(0, 0, 0),
		linkharbor.WithAuthRetries(0),
		linkharbor.WithHooks(linkharbor.Hooks{Exchange: watcher.recordExchange}),
	)
	if err != nil {
		return observations{}, err
	}

	listings, callErr := listPagesTwice(ctx, client)

	// If the first call took the last request of the budget, the client refuses to send
	// the second. Nothing is wrong with the account then.
	onlyFirstWorked := len(listings) == 1 && listings[0].pages != nil
	if onlyFirstWorked && errors.Is(callErr, linkharbor.ErrNotSent) {
		callErr = nil
	}

	seen := watcher.snapshot()
	seen.listings = listings
	seen.callErr = callErr
	return seen, nil
}

// listPagesTwice stops at the first call that fails, and returns its error. That call is
// among the listings if it got a reply.
func listPagesTwice(ctx context.Context, client *linkharbor.Client) ([]listing, error) {
	var listings []listing

	for len(listings) < listingsWanted {
		latest, err := listPages(ctx, client)

		gotReply := latest.response.StatusCode != 0
		if gotReply {
			listings = append(listings, latest)
		}
		if err != nil {
			return listings, err
		}
	}
	return listings, nil
}

// listPages makes one call. Urgent and NoWait keep it from waiting for budget, since that
// wait would be taken for part of the round trip.
func listPages(ctx context.Context, client *linkharbor.Client) (listing, error) {
	var response linkharbor.Response

	sent := time.Now()
	pages, err := client.ListPages(ctx, linkharbor.Capture(&response), linkharbor.NoWait(), linkharbor.Urgent())
	received := time.Now()

	result := listing{response: response, pages: pages, sent: sent, received: received}

	// The call has worked, so the other assumptions can still be tested.
	if errors.Is(err, linkharbor.ErrPartialList) {
		result.partial = err
		return result, nil
	}
	return result, err
}

// watcher is the client's transport and its Exchange hook. It records what a call does
// not return: how many requests were made, and how the exchange went.
type watcher struct {
	mu   sync.Mutex // The exchange and its hook run on other goroutines than the call.
	seen observations
}

// RoundTrip sends a request and counts it. For the exchange, which is the only POST that
// this subcommand makes, it also records the token's life.
func (w *watcher) RoundTrip(req *http.Request) (*http.Response, error) {
	isExchange := req.Method == http.MethodPost
	resp, err := http.DefaultTransport.RoundTrip(req)

	var tokenSeconds float64
	if isExchange && err == nil {
		body, readErr := peekAtBody(resp)
		if readErr != nil {
			return nil, fmt.Errorf("reading the reply: %w", readErr)
		}
		tokenSeconds = expiresIn(body)
	}

	w.mu.Lock()
	defer w.mu.Unlock()

	w.seen.requests++
	if isExchange {
		w.seen.tokenSeconds = tokenSeconds
	}
	return resp, err
}

func (w *watcher) recordExchange(_ context.Context, exchange linkharbor.Exchange) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen.gotToken = exchange.Err == nil
}

func (w *watcher) snapshot() observations {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}

// peekAtBody reads the body of resp, and puts a copy in its place for the client to read.
func peekAtBody(resp *http.Response) ([]byte, error) {
	body, readErr := io.ReadAll(io.LimitReader(resp.Body, maxExchangeReplyBytes))
	closeErr := resp.Body.Close()
	if err := errors.Join(readErr, closeErr); err != nil {
		return nil, err
	}

	resp.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}

// expiresIn returns the expires_in of an exchange's reply. It returns 0 and no error if
// there is no such number, because judgeTokenLife reports that as a finding.
func expiresIn(body []byte) float64 {
	var reply struct {
		ExpiresIn json.Number `json:"expires_in"`
	}
	_ = json.Unmarshal(body, &reply)

	seconds, _ := reply.ExpiresIn.Float64()
	return seconds
}
