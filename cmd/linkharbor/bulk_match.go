package main

// This file is the flag -match. It settles an unknown POST by listing the row's path, and looking there for
// the thing that the row would have made. A thing is known by its value in the field that -match names. The
// plain form of a value leaves out what a service may tidy, such as case and spaces.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
)

// checkMatchField refuses a field that no POST has, which must be a typing mistake.
func checkMatchField(field string, rows []*row) error {
	hasField := func(r *row) bool {
		return r.method == http.MethodPost && matchValueOf(r.body, field) != ""
	}
	if field == "" || slices.ContainsFunc(rows, hasField) {
		return nil
	}

	return fmt.Errorf("nothing was sent, because no POST has a value for -match %q in its body\n"+
		"name a field that is sent, and whose text or number no two rows share, such as a slug", field)
}

// matcher settles the unknown rows of one job. The job asks it about each in turn, before it sends any.
type matcher struct {
	client *linkharbor.Client
	field  string
	stderr io.Writer

	// current has the latest result of each row of the file.
	current []result

	// gone are the replies to done rows that have left the file.
	gone []*reply

	// sent holds the POSTs to each path that has an unknown row. It is nil until the first row is looked for.
	sent map[string]*sentRows

	// isTaken holds the plain values of the things that were made by rows which have since gone or been
	// edited. The journal has only their replies, so their paths are not known.
	isTaken map[string]bool

	// lists are the latest that were read, by path.
	lists map[string]*thingList

	// began is when the first row was looked for. The job held the journal by then, so earlier runs had ended.
	began time.Time
}

// sentRows are the POSTs to one path that have landed, or may have.
type sentRows struct {
	// countOf says how many of them have each plain form of a value, and doneCountOf how many of those are
	// done.
	countOf     map[string]int
	doneCountOf map[string]int

	// doneValues are the values of those that are done.
	doneValues []string
}

// find says what became of the unknown row r. If it cannot tell, it leaves the reason in r.
func (m *matcher) find(ctx context.Context, r *row) bulk.Finding {
	finding, err := m.look(ctx, r)
	if err != nil {
		r.matchErr = err
		return bulk.StillUnknown
	}
	return finding
}

func (m *matcher) look(ctx context.Context, r *row) (bulk.Finding, error) {
	if m.sent == nil {
		m.begin()
	}

	value := matchValueOf(r.body, m.field)
	switch {
	case r.method != http.MethodPost:
		return bulk.StillUnknown, errors.New("it is not a POST")
	case value == "":
		return bulk.StillUnknown, fmt.Errorf("it has no text or number in %q", m.field)
	case m.current[r.index].wasEdited():
		return bulk.StillUnknown, errors.New("it was edited after it was sent")
	}

	list, err := m.listFor(ctx, r, value)
	if err != nil {
		return bulk.StillUnknown, err
	}

	things := list.byValue[value]
	if len(things) == 0 {
		if err := m.checkNeverLanded(r, value, list); err != nil {
			return bulk.StillUnknown, err
		}
		return bulk.NotLanded, nil
	}

	plain := plainForm(value)
	switch {
	case m.sent[r.path].countOf[plain] > 1, m.isTaken[plain]:
		return bulk.StillUnknown, fmt.Errorf("another row has the same %q or nearly, or had, so what is there may be that row's", m.field)
	case len(things) > 1:
		return bulk.StillUnknown, fmt.Errorf("several things have its %q", m.field)
	}

	found := reply{Digest: r.digest, IsMatched: true}.withBody(things[0])
	r.found = &found
	return bulk.Landed, nil
}

// checkNeverLanded returns an error unless r, whose value is not in the list, has surely made no thing.
func (m *matcher) checkNeverLanded(r *row, value string, list *thingList) error {
	// Each done row accounts for one thing. Any further one may be r's.
	plain := plainForm(value)
	if list.countOf[plain] > m.sent[r.path].doneCountOf[plain] {
		return fmt.Errorf("a thing has nearly the same %q, and the service may have tidied it", m.field)
	}

	if r.prior.SentDigest == "" {
		return errors.New("it is not in the list, but an earlier release sent it, whose journal does not show whether it was edited since")
	}
	return list.gapErr
}

func (m *matcher) begin() {
	m.began = time.Now()
	m.lists = map[string]*thingList{}
	m.sent = map[string]*sentRows{}
	m.isTaken = map[string]bool{}

	for _, res := range m.current {
		if res.outcome == outcomeUnknown {
			m.sent[res.row.path] = &sentRows{countOf: map[string]int{}, doneCountOf: map[string]int{}}
		}
	}

	for _, answer := range m.gone {
		m.noteTaken(answer)
	}
	for _, res := range m.current {
		m.noteSent(res)
	}
}

func (m *matcher) noteTaken(answer *reply) {
	if value := matchValueOf([]byte(answer.Body), m.field); value != "" {
		m.isTaken[plainForm(value)] = true
	}
}

// noteSent counts a row that may have made a thing at the path of an unknown row.
func (m *matcher) noteSent(res result) {
	if res.reply != nil && res.wasEdited() {
		m.noteTaken(res.reply)
	}

	sent := m.sent[res.row.path]
	mayHaveLanded := res.outcome == outcomeDone || res.outcome == outcomeUnknown
	if sent == nil || !mayHaveLanded || res.row.method != http.MethodPost {
		return
	}

	value := matchValueOf(res.row.body, m.field)
	if value == "" {
		return
	}

	sent.countOf[plainForm(value)]++
	if res.outcome == outcomeDone && !res.wasEdited() {
		sent.doneCountOf[plainForm(value)]++
		sent.doneValues = append(sent.doneValues, value)
	}
}

// listFor returns a list of r's path that has value, or that was read when r could no longer land.
func (m *matcher) listFor(ctx context.Context, r *row, value string) (*thingList, error) {
	landedBy := m.began.Add(r.prior.LandingTime)

	if m.lists[r.path] == nil {
		m.lists[r.path] = readThingList(ctx, m.client, r.path, m.field, m.sent[r.path])
	}
	list := m.lists[r.path]

	mayLandYet := list.err == nil && len(list.byValue[value]) == 0 && list.askedAt.Before(landedBy)
	if !mayLandYet {
		return list, list.err
	}

	if err := m.waitUntil(ctx, landedBy); err != nil {
		return nil, err
	}

	list = readThingList(ctx, m.client, r.path, m.field, m.sent[r.path])
	m.lists[r.path] = list
	return list, list.err
}

func (m *matcher) waitUntil(ctx context.Context, end time.Time) error {
	wait := time.Until(end)
	if wait <= 0 {
		return nil
	}

	say(m.stderr, fmt.Sprintf("linkharbor: -match: a row is not there; waiting %v to see whether it lands late\n", wait.Round(time.Second)))

	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return errors.New("the batch stopped first")
	}
}

// matchAdvice says why -match has left rows unknown, with a line for each reason.
func matchAdvice(results []result) []string {
	var reasons []string
	idsOf := map[string][]string{}

	for _, res := range results {
		if res.outcome != outcomeUnknown || res.row.matchErr == nil {
			continue
		}

		reason := messageOf(res.row.matchErr)
		if idsOf[reason] == nil {
			reasons = append(reasons, reason)
		}
		idsOf[reason] = append(idsOf[reason], res.row.id)
	}

	var lines []string
	for _, reason := range reasons {
		lines = append(lines, fmt.Sprintf("-match cannot settle %s: %s", listIDs(idsOf[reason]), reason))
	}
	return lines
}
