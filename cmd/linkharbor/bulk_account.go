package main

// This file refuses a journal whose rows were sent with another key. Package bulk would refuse it too,
// but a dry run does not get that far, and only the command knows the fake's key and its own flags.

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor/internal/keywatch"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// key returns the fingerprint of the batch's API key. It is empty in a dry run that has none.
func (b batch) key() keywatch.Fingerprint {
	if !b.flags.dryRun {
		return keywatch.Of(b.client).Latest()
	}

	keyID := strings.TrimSpace(os.Getenv("LH_KEY_ID"))
	if keyID == "" {
		return ""
	}
	return keywatch.FingerprintOf(keyID)
}

// checkSameKey refuses rows that are done in what may be another workspace. They would be skipped, and
// never reach this one.
func (p *plan) checkSameKey() error {
	key := p.batch.key()
	if key == "" {
		return nil
	}

	hadKey := func(k keywatch.Fingerprint) bool { return slices.Contains(p.journal.Keys, k) }
	if len(p.journal.Keys) == 0 {
		hadKey = p.mayHaveHadKey
	}
	if hadKey(key) {
		return nil
	}

	journal := p.batch.flags.journal
	lines := []string{"nothing was sent, because the rows in " + journal + " were sent with another key"}

	switch {
	case key == fakesKey():
		lines = append(lines, "this run has the fake's key; to rehearse, give -journal another file")
	case hadKey(fakesKey()):
		lines = append(lines, "that key is the fake's; if that was a rehearsal, its rows have not reached the service: delete the journal")
	}

	lines = append(lines, "for another workspace, give -journal another file; if the key was only rotated, add -allow-edits once")
	return errors.New(strings.Join(lines, "\n"))
}

// mayHaveHadKey is for a journal that names no key. It goes by what earlier releases kept with each reply.
func (p *plan) mayHaveHadKey(key keywatch.Fingerprint) bool {
	replies := slices.Clone(p.gone)
	for _, res := range p.earlier {
		replies = append(replies, res.reply)
	}
	replies = slices.DeleteFunc(replies, func(r *reply) bool { return r == nil })

	fits := func(r *reply) bool {
		if r.Key != "" {
			return strings.HasPrefix(string(key), r.Key)
		}

		// The releases that kept no key had no proxy, so a server on this machine was the fake.
		return r.Local == (key == fakesKey())
	}
	return len(replies) == 0 || slices.ContainsFunc(replies, fits)
}

func fakesKey() keywatch.Fingerprint {
	return keywatch.FingerprintOf(linkharbortest.KeyID)
}
