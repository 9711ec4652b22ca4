package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
)

// settings say what to sync, and how boldly.
type settings struct {
	path            string // of the collection
	keyField        string // the field that pairs a row with its thing
	dryRun          bool
	mayDelete       bool
	allowMassDelete bool
}

// syncFile makes the collection follow file. It remembers nothing between runs: the next
// list shows what has landed, so the cure for a lost reply or a stop is to run it again.
func syncFile(ctx context.Context, client *linkharbor.Client, s settings, file []byte, out io.Writer) error {
	rows, err := parseRows(file, s.keyField)
	if err != nil {
		return fmt.Errorf("nothing was changed, because the file cannot be used: %w", err)
	}
	things, err := listThings(ctx, client, s.path, s.keyField)
	if err != nil {
		return fmt.Errorf("nothing was changed, because %s could not be listed: %w", s.path, err)
	}

	p, err := makePlan(rows, things)
	if err != nil {
		return fmt.Errorf("nothing was changed, because %w", err)
	}
	p.print(out, s.mayDelete)

	// An export that went wrong often looks like a short file.
	deletesMost := s.mayDelete && p.keysGone > p.keysHeld/2
	if deletesMost && !s.allowMassDelete {
		return fmt.Errorf("nothing was changed, because the file lacks %d of the collection's %d keys; "+
			"if that is right, add -allow-mass-delete", p.keysGone, p.keysHeld)
	}

	if s.dryRun {
		return nil
	}

	// A row whose key has changed is a create and a delete. If the create fails, the old thing must stay.
	if err := applyAll(ctx, client, s.path, p.writes, out); err != nil {
		return fmt.Errorf("nothing was deleted; the sync is %w", err)
	}
	if !s.mayDelete {
		return nil
	}
	return applyAll(ctx, client, s.path, p.deletes, out)
}

// applyAll makes the changes, and prints those that went wrong.
func applyAll(ctx context.Context, client *linkharbor.Client, path string, changes []change, out io.Writer) error {
	if len(changes) == 0 {
		return nil
	}

	applyOne := func(ctx context.Context, c change) error {
		return apply(ctx, client, path, c)
	}
	report, err := bulk.Run(ctx, client, changes, applyOne, bulk.Progress(bulk.Printer(out)))

	for _, failure := range slices.Concat(report.Failed, report.Unknown) {
		_, _ = fmt.Fprintf(out, "%v: %v\n", failure.Item, failure.Err)
	}
	if err != nil {
		return fmt.Errorf("not finished, and safe to run again: %w", err)
	}
	return nil
}

// apply sends one change. These requests fit the fake, so check them against your endpoint.
func apply(ctx context.Context, client *linkharbor.Client, path string, c change) error {
	if c.action == create {
		return client.Do(ctx, "POST", path, c.fields, nil)
	}

	thingPath, err := linkharbor.Path(path+"/{id}", c.id)
	if err != nil {
		return err
	}

	if c.action == update {
		// Setting the same values twice does no harm, so the client may repeat this.
		return client.Do(ctx, "PATCH", thingPath, c.fields, nil, linkharbor.Idempotent())
	}

	// If the reply is lost, the client repeats the DELETE, and finds the thing gone.
	err = client.Do(ctx, "DELETE", thingPath, nil, nil)
	if errors.Is(err, linkharbor.ErrNotFound) {
		return nil
	}
	return err
}
