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

// hasOtherKey reports whether the journal's rows were sent to what may be another workspace. They would
// be skipped, and never reach this one.
func (p *plan) hasOtherKey() bool {
	key := p.batch.key()
	return key != "" && !p.mayHaveHadKey(key)
}

func (p *plan) otherKeyText() string {
	return "nothing was sent, because the rows in " + p.batch.flags.journal + " were sent with another key"
}

// checkRehearsal keeps a rehearsal and a real run apart. No key is ever rotated to or from the fake's,
// so -allow-edits does not let this pass.
func (p *plan) checkRehearsal() error {
	switch {
	case !p.hasOtherKey():
		return nil
	case p.batch.key() == fakesKey():
		return errors.New(p.otherKeyText() + "\nthis run has the fake's key; to rehearse, give -journal another file")
	case p.mayHaveHadKey(fakesKey()):
		return errors.New(p.otherKeyText() +
			"\nthat key is the fake's; if that was a rehearsal, its rows have not reached the service: delete the journal")
	default:
		return nil
	}
}

// mayHaveHadKey reports whether the journal's rows were sent with key, or nothing says otherwise.
func (p *plan) mayHaveHadKey(key keywatch.Fingerprint) bool {
	if len(p.journal.Keys) > 0 {
		return slices.Contains(p.journal.Keys, key)
	}

	// Journals of formats 1 and 2 name no key, but the replies stored in them may show which it was.
	replies := slices.Clone(p.batch.gone)
	for _, res := range p.earlier {
		if res.reply != nil {
			replies = append(replies, res.reply)
		}
	}
	return len(replies) == 0 || slices.ContainsFunc(replies, func(r *reply) bool { return r.mayBeTo(key) })
}

// mayBeTo reports whether a reply from a journal of format 1 or 2 may answer a request that was sent with
// key.
func (r *reply) mayBeTo(key keywatch.Fingerprint) bool {
	if r.Key != "" {
		return strings.HasPrefix(string(key), r.Key)
	}

	// A reply without a key was stored before the proxy existed, so a server on this machine was the fake.
	wasRehearsal := r.Local
	isRehearsal := key == fakesKey()
	return wasRehearsal == isRehearsal
}

func fakesKey() keywatch.Fingerprint {
	return keywatch.FingerprintOf(linkharbortest.KeyID)
}
