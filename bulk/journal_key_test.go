package bulk_test

import (
	"context"
	"encoding/json"
	"math"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/bulk"
)

type label struct{ text string }

func (l label) MarshalText() ([]byte, error) {
	return []byte("label " + l.text), nil
}

type fullName struct{ first, last string }

func (n fullName) MarshalJSON() ([]byte, error) {
	return json.Marshal(n.first + " " + n.last)
}

type cleaned struct {
	Hidden string `json:"-"`
	Before string
	Raw    *string
	After  string
}

type quoted struct {
	Text string `json:",string"`
}

type ring struct {
	*ring
	Text string
}

// spelledItems have the things that JSON can spell in more than one way. The journals in testdata
// were made from them.
func spelledItems() []any {
	raw := "caf\xe9"

	circle := &ring{Text: "round\xff"}
	circle.ring = circle

	return []any{
		"caf\xe9",
		"caf\xe9",
		"real \uFFFD",
		"both \xff \uFFFD \xe2\x82 <\"",
		`typed \ufffd ` + "\xff",
		cleaned{Hidden: raw, Before: "caf\uFFFD", Raw: &raw, After: "caf\uFFFD"},
		map[string][]string{"k\xff": {"\uFFFD", "\xff"}, "a": {"\xfe", "\uFFFD"}},
		[]any{label{"\xff\uFFFD"}, json.RawMessage(`"\ufffd \u00e9"`)},
		quoted{"\xff<\uFFFD\""},
		circle,
		"\x00\b\f\n\r\t\x1f\x7f <>& / \\ \u2028\u2029 é 😀",
		[]any{1e21, 1e20, 1e-7, float32(0.1), math.Copysign(0, -1), uint64(math.MaxUint64), json.Number("1.0")},
		[]any{[]byte("\xff"), time.Unix(1, 5).UTC(), time.Second, map[int]bool{10: true, 9: false}, nil},
		fullName{"Jos\xe9", "M\xfcller"},
	}
}

// runItems runs a job that does nothing, and returns how many items it skipped.
func runItems(d journalled, items []any) int {
	do := func(context.Context, any) error { return nil }

	report, err := bulk.Run(d.t.Context(), newShop(d.t).client, items, do, bulk.Journal(d.path), bulk.Workers(1))
	require.NoError(d.t, err)
	return report.Skipped
}

func TestItemsAreRecognisedWhicheverGoWroteTheJournal(t *testing.T) {
	for _, name := range []string{"go1.26.journal", "go1.27.journal"} {
		d := newJournalled(t)
		d.overwrite(released(t, "format2", name))

		assert.Equal(t, len(spelledItems()), runItems(d, spelledItems()), name)
	}
}

// This fails on a version of Go that has found another new spelling.
func TestKeysAreTheSameOnEveryGo(t *testing.T) {
	// The last item spells itself.
	items := spelledItems()
	items = items[:len(items)-1]

	d := newJournalled(t)
	runItems(d, items)

	doneRecord := regexp.MustCompile(`(?m)^d \w+`)
	want := doneRecord.FindAllString(released(t, "format2", "go1.26.journal"), len(items))
	require.Len(t, want, len(items))
	assert.Equal(t, want, doneRecord.FindAllString(d.content(), -1))
}

func TestABadByteIsNotTakenForARealMarkBesideIt(t *testing.T) {
	d := newJournalled(t)
	runItems(d, []any{"a\uFFFD"})

	assert.Equal(t, 1, runItems(d, []any{"a\xff", "a\uFFFD"}))
	assert.Equal(t, 2, runItems(d, []any{"a\uFFFD", "a\xff"}))
}
