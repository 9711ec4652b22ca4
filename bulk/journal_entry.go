package bulk

// This file adds up the records of one item.

import (
	"bytes"

	"github.com/linkharbor/linkharbor/internal/rowstate"
)

// entry is what a journal says of one item, whether or not that is still in the job.
type entry struct {
	// history is nil unless the item has begun, and is not done.
	history *history

	// listedDigest is the digest of the item's content in the latest run, and sentDigest is the one that it
	// had when it last began. Only the rows of "linkharbor bulk" have digests, and only from format 3 on.
	listedDigest rowstate.Digest
	sentDigest   rowstate.Digest

	// isKnown says that an earlier run had the item in its list.
	isKnown bool

	// isDismissed says that this item was gone from the list when AllowEdits let new items in. No new item is
	// suspected of being an edit of it any more.
	isDismissed bool

	isDone       bool
	isDoneWriter bool // it is done, and has written
	hasValue     bool // it is done, with a value other than noValue
}

// add takes the item's next record.
func (e *entry) add(r record) {
	e.isKnown = true

	switch r.mark {
	case markListed:
		e.isDismissed = false
		e.listedDigest = rowstate.Digest(r.value)

	case markDismissed:
		e.isDismissed = true

	case markRepeatable:
		// This record only shows how the job's function uses its steps. It changes nothing for the item.

	case markDone:
		e.isDoneWriter = e.hasWritten()
		e.isDone = true
		e.hasValue = r.value != nil && string(r.value) != noValue
		e.history = nil

	default:
		if r.mark == markBegun {
			e.sentDigest = e.listedDigest
		}
		if e.history == nil {
			e.history = new(history)
		}

		e.isDone = false
		replay(e.history, r)
	}
}

// hasWritten reports whether running the item afresh could double a write.
func (e *entry) hasWritten() bool {
	return e.isDoneWriter || e.history != nil && e.history.hasWritten()
}

// holdsWork reports whether a later run would skip the item, or a part of it.
func (e *entry) holdsWork() bool {
	return e.isDone || e.hasWritten()
}

// replay applies a record to the history of an item that is not done. A record that a write or a step is
// about to begin counts as a crash, until a later record says how it ended.
func replay(h *history, r record) {
	h.failedInEarlierRun = h.failedInEarlierRun || r.doubt.isFromFailure()

	switch r.mark {
	case markStarted:
		h.doubt.Cause = causeUnrecorded
	case markAgain:
		// This record has two meanings. While a start is open, it ends that start with nothing in doubt. At
		// any other time, it is Settle's answer NotLanded.
		isAnswerNotLanded := !h.underWay
		if isAnswerNotLanded {
			h.resends++
		}
		h.clearDoubts()
	case markBegun:
		h.wasCutShort = h.wasCutShort || h.underWay
		h.underWay = true
	case markWriting:
		h.doubt.Cause = causeCrash
	case markEnded:
		h.underWay = false
		h.doubt = r.doubt
	case markStepBegun:
		h.lastStep = r.step
		h.step(r.step).doubt.Cause = causeCrash
	case markStepDone:
		*h.step(r.step) = stepHistory{value: bytes.Clone(r.value)}
	case markStepEnded:
		h.step(r.step).doubt = r.doubt
	}
}
