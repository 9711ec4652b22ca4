package main

// This file prints the plan of "linkharbor bulk -dry-run".

import (
	"context"
	"encoding/json"
	"fmt"
)

// dryRunLine is a row, and what a real run would do with it.
type dryRunLine struct {
	ID     json.RawMessage `json:"id"`
	Action action          `json:"action"`
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Body   json.RawMessage `json:"body,omitempty"`
	Note   string          `json:"note,omitempty"`
}

// show prints a line for each row, and then the sums.
func (p *plan) show(ctx context.Context, std streams) error {
	// A pager may leave the output unread for good.
	_, err := unlessStopped(ctx, "printing", func() (struct{}, error) {
		return struct{}{}, printLines(std.out, p.earlier, p.lineOf)
	})
	if err != nil {
		return err
	}

	say(std.err, fmt.Sprintf("linkharbor: dry run of %d rows: %d to send, %d to skip, %d to hold, %d to settle; nothing was sent\n",
		len(p.earlier), p.count(actionSend), p.count(actionSkip), p.count(actionHold), p.count(actionSettle)))
	return nil
}

func (p *plan) lineOf(res result) dryRunLine {
	r := res.row
	line := dryRunLine{ID: r.writtenID, Action: p.actionFor(res), Method: r.method, Path: r.path, Body: r.body}

	switch {
	case line.Action == actionHold && p.batch.flags.match != "":
		line.Note = "it may or may not have landed; -match looks for it only in a real run"
	case line.Action == actionHold:
		line.Note = "it may or may not have landed; settle it with -match, -landed or -resend"
	case line.Action != actionSend && res.wasEdited():
		line.Note = "the row was edited after it was sent; this request is not sent"
	case p.isRenamed[r.id]:
		line.Note = "it may be done under another id"
	}
	return line
}
