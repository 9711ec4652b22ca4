package main

// This file prints what became of each row of "linkharbor bulk".

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor/bulk"
)

// rowOutcome is the "outcome" that is printed for a row. Scripts depend on these words.
type rowOutcome string

const (
	outcomeDone       rowOutcome = "done"
	outcomeFailed     rowOutcome = "failed"
	outcomeUnknown    rowOutcome = "unknown"
	outcomeNotStarted rowOutcome = "not_started"
)

// result is what became of a row.
type result struct {
	row     *row
	outcome rowOutcome
	reply   *reply // only if the row is done, and was not settled as landed
	err     error  // only if it is failed or unknown
}

// resultLine is a result as it is printed.
type resultLine struct {
	ID      json.RawMessage `json:"id"`
	Outcome rowOutcome      `json:"outcome"`
	Status  int             `json:"status,omitempty"`
	Body    json.RawMessage `json:"body,omitempty"`
	Error   string          `json:"error,omitempty"`
	Note    string          `json:"note,omitempty"`
}

// fillResults enters what bulk.Map has returned for rows. results has a place for each row of the file.
func fillResults(results []result, rows []*row, replies []*reply, report *bulk.Report[*row]) {
	for i, r := range rows {
		results[r.index] = result{row: r, outcome: outcomeDone, reply: cmp.Or(replies[i], r.found)}
	}

	for _, failure := range report.Failed {
		results[failure.Item.index] = result{row: failure.Item, outcome: outcomeFailed, err: failure.Err}
	}
	for _, failure := range report.Unknown {
		results[failure.Item.index] = result{row: failure.Item, outcome: outcomeUnknown, err: failure.Err}
	}
	for _, r := range report.NotStarted {
		results[r.index] = result{row: r, outcome: outcomeNotStarted}
	}
}

// idsWith returns the ids of the rows that have the given outcome.
func idsWith(results []result, outcome rowOutcome) []string {
	var ids []string
	for _, res := range results {
		if res.outcome == outcome {
			ids = append(ids, res.row.id)
		}
	}
	return ids
}

// summaryOf returns the error that counts the results and quotes the first trouble, or nil if there is none.
func summaryOf(results []result) error {
	counts := fmt.Sprintf("%d done, %d failed, %d unknown, %d not started",
		len(idsWith(results, outcomeDone)), len(idsWith(results, outcomeFailed)),
		len(idsWith(results, outcomeUnknown)), len(idsWith(results, outcomeNotStarted)))

	for _, outcome := range []rowOutcome{outcomeUnknown, outcomeFailed} {
		first := slices.IndexFunc(results, func(res result) bool { return res.outcome == outcome })
		if first >= 0 {
			return fmt.Errorf("%s; the first %s row: %w", counts, outcome, results[first].err)
		}
	}
	return nil
}

func (r result) isLandedWrite() bool {
	return r.outcome == outcomeDone && r.row.call().isWrite()
}

// wasSettledAsLanded reports whether the row is done on the user's word, without a reply.
func (r result) wasSettledAsLanded() bool {
	return r.outcome == outcomeDone && r.reply == nil
}

// sentDigest returns the digest of the request that has landed or may have, or "" if none is known.
func (r result) sentDigest() string {
	if r.reply != nil {
		return r.reply.Digest
	}
	return string(r.row.prior.SentDigest)
}

// wasEdited reports whether the row was sent as another request than the file has now.
func (r result) wasEdited() bool {
	sent := r.sentDigest()
	return sent != "" && sent != r.row.digest
}

func (r result) line() resultLine {
	line := resultLine{ID: r.row.writtenID, Outcome: r.outcome}

	switch {
	case r.outcome == outcomeNotStarted:
		line.Error = "the batch stopped before this request got through"
	case r.outcome != outcomeDone:
		line.Error = jobMessageOf(r.err)
	case r.wasSettledAsLanded():
		line.Note = "settled with -landed, so there is no reply"
	case r.reply.IsMatched:
		line.Body = bodyAsJSON(r.reply.Body)
		line.Note = cmp.Or(r.reply.Omitted, "found by -match; the body is the thing as it was listed")
	case r.reply.Status == http.StatusNotFound:
		line.Status = r.reply.Status
		line.Body = bodyAsJSON(r.reply.Body)
		line.Note = "the thing is gone; an earlier attempt, whose reply was lost, may have removed it"
	default:
		line.Status = r.reply.Status
		line.Body = bodyAsJSON(r.reply.Body)
		line.Note = r.reply.Omitted
	}

	if r.reply != nil && r.wasEdited() {
		line.Note = "the row was edited after it was sent; this is the reply to the earlier request"
	}
	return line
}

// bodyAsJSON returns JSON as it is, other text as a string, and null for nothing.
func bodyAsJSON(body string) json.RawMessage {
	if body == "" {
		return json.RawMessage("null")
	}
	if json.Valid([]byte(body)) {
		return json.RawMessage(body)
	}
	return encode(body)
}

// printResults writes one line for each result.
func printResults(out io.Writer, results []result) error {
	return printLines(out, results, result.line)
}

// printLines writes what lineOf makes of each result, as JSON Lines.
func printLines[L resultLine | dryRunLine](out io.Writer, results []result, lineOf func(result) L) error {
	buffered := bufio.NewWriter(out)
	encoder := json.NewEncoder(buffered)

	// The & in a link is to stay readable.
	encoder.SetEscapeHTML(false)

	for _, res := range results {
		if err := encoder.Encode(lineOf(res)); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

// jobMessageOf returns the text of an error from package bulk, without that package's prefix.
func jobMessageOf(err error) string {
	return strings.TrimPrefix(messageOf(err), "bulk: ")
}

// listIDs quotes the first few ids for a message.
func listIDs(ids []string) string {
	const maxListed = 20

	var quoted []string
	for _, id := range ids[:min(len(ids), maxListed)] {
		quoted = append(quoted, fmt.Sprintf("%q", id))
	}

	list := strings.Join(quoted, ", ")
	if len(ids) > maxListed {
		list += fmt.Sprintf(" and %d more", len(ids)-maxListed)
	}
	return list
}
