package proxy

// This file works out the proxy's health from that of each key's client, and serves GET /-/health.

import (
	"errors"
	"net/http"
	"slices"

	"github.com/linkharbor/linkharbor"
)

var errStopping = errors.New("linkharbor: the proxy is stopping")

// healthReport is the body of GET /-/health.
type healthReport struct {
	Health linkharbor.Health        `json:"health"`
	Quota  linkharbor.QuotaSnapshot `json:"quota"`
	Keys   []keyReport              `json:"keys"`
}

type keyReport struct {
	Number int                      `json:"key"`
	Health linkharbor.Health        `json:"health"`
	Quota  linkharbor.QuotaSnapshot `json:"quota"`
}

func (h *Handler) serveHealth(w http.ResponseWriter) {
	report := h.report()

	status := http.StatusOK
	if report.Health.Err != nil {
		status = http.StatusServiceUnavailable
	}

	report.Health = withPublicError(report.Health, len(report.Keys))
	for i, key := range report.Keys {
		report.Keys[i].Health = withPublicError(key.Health, 1)
	}
	writeJSON(w, status, report)
}

// withPublicError replaces the error, which may hold a caller's path, with words that anyone may read.
// keys is how many keys the health is about.
func withPublicError(health linkharbor.Health, keys int) linkharbor.Health {
	if health.Err != nil {
		health.Err = errors.New(publicWords(health.Err, keys))
	}
	return health
}

// report says how the proxy is doing. It sends nothing.
func (h *Handler) report() healthReport {
	var report healthReport
	for _, up := range h.upstreams {
		quota, _ := up.client.Quota()
		report.add(keyReport{Number: up.number, Health: up.health(), Quota: quota})
	}

	report.Health.Err = troubleOf(report.Keys)
	if h.running.Err() != nil {
		report.Health.Err = errStopping
	}
	return report
}

// add adds a key's report to the totals. The quota is the one that any key has seen last.
func (r *healthReport) add(key keyReport) {
	r.Keys = append(r.Keys, key)
	if key.Quota.ObservedAt.After(r.Quota.ObservedAt) {
		r.Quota = key.Quota
	}

	all, one := &r.Health, key.Health
	all.Queued += one.Queued
	all.InFlight += one.InFlight
	if one.LastAnswer.After(all.LastAnswer) {
		all.LastAnswer = one.LastAnswer
	}

	isFirstWait := all.WaitingSince.IsZero() && one.WaitingFor != ""
	hasWaitedLonger := !one.WaitingSince.IsZero() && one.WaitingSince.Before(all.WaitingSince)
	if isFirstWait || hasWaitedLonger {
		all.WaitingFor = one.WaitingFor
		all.WaitingSince = one.WaitingSince
	}
}

// troubleOf returns what is wrong with the proxy as a whole, or nil. A refused key counts only if all
// keys are refused. Otherwise a load balancer would take the proxy away from the other keys' programs.
func troubleOf(keys []keyReport) error {
	refused := 0
	for _, key := range keys {
		switch err := key.Health.Err; {
		case isAboutKey(err):
			refused++
		case err != nil && !isOutdated(key.Health, keys):
			return err
		}
	}

	if refused == len(keys) {
		return keys[0].Health.Err
	}
	return nil
}

// isOutdated reports whether a key's client still reports trouble only because it has been idle since,
// while the client of another key has got an answer.
func isOutdated(health linkharbor.Health, keys []keyReport) bool {
	isIdle := health.Queued == 0 && health.InFlight == 0

	return isIdle && slices.ContainsFunc(keys, func(other keyReport) bool {
		return other.Health.Err == nil && other.Health.LastAnswer.After(health.LastAnswer)
	})
}

// isAboutKey reports whether err says that the service has refused or locked a key.
func isAboutKey(err error) bool {
	return errors.Is(err, linkharbor.ErrUnauthorized) || errors.Is(err, linkharbor.ErrKeyLocked)
}
