// Package rowstate holds what package bulk and the command "linkharbor bulk" tell each other beyond bulk's
// public API.
//
// The command's rows have an id and a content, and it checks both against the journal before it
// sends anything. That takes a closer look at the journal than other users of package bulk need.
package rowstate

import (
	"time"

	"github.com/linkharbor/linkharbor/internal/keywatch"
)

// Digest stands for the content of a row. It is short, and has no white space.
type Digest string

// Row is an item of a job that the command runs.
type Row interface {
	// JournalDigest returns what the journal is to keep of the row before it runs.
	JournalDigest() Digest

	// LandedValue returns the JSON to keep as the row's value if Settle says Landed. It may be null.
	LandedValue() []byte
}

// Journal is what a journal says, beyond the public fields of a bulk.Inspection.
type Journal struct {
	// Keys are the fingerprints of the API keys that the journal's work was done with. There are none if it
	// holds no work, or is of a format that kept no key.
	Keys []keywatch.Fingerprint

	// Rows has an element for each item of the job, at the item's index.
	Rows []State

	// GoneDigests has the SentDigest of each row that has written, or may have, and is no longer in the job.
	GoneDigests []Digest
}

// State is what a journal says of a row of the job.
type State struct {
	// MayBeRenamed says that the row's id is new while rows that have written are gone. A job refuses
	// that without AllowEdits.
	MayBeRenamed bool

	// IsNewOrChanged says that the journal has no row with both this id and this content.
	IsNewOrChanged bool

	// SentDigest is the digest that the row had when it made a write that has landed, or may have. It is
	// empty if there was no such write, or if the journal is of a format that kept no digest.
	SentDigest Digest

	// Resends counts how often Settle has had the row run again.
	Resends int

	// HasHarmlessDoubt says that the row's last run ended unknown, but that it is safe to repeat.
	HasHarmlessDoubt bool

	// MayHaveRun says that an earlier request for the row may have had an effect.
	MayHaveRun bool

	// LandingTime is how long after its last run a write in doubt may still land.
	LandingTime time.Duration
}

// SummaryError marks the error of a job that was not stopped, and has left items failed or unknown. Its
// text counts them. The command replaces it if the job had only some of the rows.
type SummaryError struct {
	Err error
}

func (e SummaryError) Error() string {
	return e.Err.Error()
}

func (e SummaryError) Unwrap() error {
	return e.Err
}

// Holder carries a Journal inside a public type. Embedded under an unexported name, it adds nothing to
// that type's API.
type Holder struct {
	journal *Journal
}

// Hold returns the Holder of j.
func Hold(j *Journal) Holder {
	return Holder{journal: j}
}

func (h Holder) heldJournal() *Journal {
	return h.journal
}

// JournalOf returns the Journal of an inspection that embeds a [Holder].
func JournalOf(inspection interface{ heldJournal() *Journal }) *Journal {
	return inspection.heldJournal()
}
