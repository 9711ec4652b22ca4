package main

// This file notices a batch whose earlier rows went to another server, or were sent with another key.

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/linkharbor/linkharbor/internal/address"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// accountMark is what the journal keeps of where a row was sent.
type accountMark struct {
	// isLocal says that the client calls a server on this machine.
	isLocal bool

	// key is a fingerprint of the key's id. It is empty in a dry run that has no key.
	key string
}

func currentAccount() accountMark {
	base, err := url.Parse(strings.TrimSpace(os.Getenv("LH_BASE_URL")))
	isLocal := err == nil && address.IsThisMachine(base.Hostname())

	keyID := strings.TrimSpace(os.Getenv("LH_KEY_ID"))
	return accountMark{isLocal: isLocal, key: fingerprintOf(keyID)}
}

// mayShareJournalWith reports whether a can be the workspace that an earlier run had.
func (a accountMark) mayShareJournalWith(earlier accountMark) bool {
	// A server on this machine that takes the same real key is a way to the service, such as the proxy.
	hadRealKey := earlier.key != "" && !isFakesKey(earlier.key)
	mayBeSameKey := a.key == earlier.key || a.key == ""

	return a.isLocal == earlier.isLocal || hadRealKey && mayBeSameKey
}

func isFakesKey(fingerprint string) bool {
	return fingerprint == fingerprintOf(linkharbortest.KeyID)
}

// fingerprintOf is stored in journals. It tells one key from another, and the secret has no part in it.
func fingerprintOf(keyID string) string {
	if keyID == "" {
		return ""
	}

	sum := sha256.Sum256([]byte(keyID))
	return hex.EncodeToString(sum[:4])
}

// checkNotMixed keeps a rehearsal and a real run out of the same journal. Rows that only the fake
// has had would count as done, and never reach the service.
func (p *plan) checkNotMixed() error {
	account := p.batch.account
	journal := p.batch.flags.journal

	wentElsewhere := slices.ContainsFunc(p.earlier, func(res result) bool {
		return res.reply != nil && !account.mayShareJournalWith(accountMark{isLocal: res.reply.Local, key: res.reply.Key})
	})
	if !wentElsewhere {
		return nil
	}

	if account.isLocal {
		return fmt.Errorf("nothing was sent, because LH_BASE_URL names a server on this machine, and the rows "+
			"in %s went to another\nto rehearse, give -journal another file", journal)
	}
	return fmt.Errorf("nothing was sent, because the rows in %s went to a server on this machine, "+
		"and LH_BASE_URL no longer names one\nif that was a rehearsal, delete the journal", journal)
}

// noteOtherKey tells of done rows that may be in another workspace. That is no reason to refuse,
// since the key may only have been rotated.
func (p *plan) noteOtherKey() {
	key := p.batch.account.key
	if key == "" {
		return
	}

	count := 0
	wasRehearsed := false
	for _, res := range p.earlier {
		hasKey := res.reply != nil && res.reply.Key != ""
		if hasKey && res.reply.Key != key {
			count++
			wasRehearsed = wasRehearsed || isFakesKey(res.reply.Key)
		}
	}
	if count == 0 {
		return
	}

	p.notices = append(p.notices, fmt.Sprintf("%d of the skipped rows were sent with another key; "+
		"if this key is for another workspace, they are not there: to start afresh, give -journal another file, "+
		"or delete %s", count, p.batch.flags.journal))

	// The proxy runs on this machine too, so checkNotMixed cannot tell it from the fake.
	if wasRehearsed {
		p.notices = append(p.notices, "that key is the fake's: rows that were only rehearsed have NOT reached the service")
	}
}
