package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func contentOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func TestBulkSaysThatRowsWereSentWithAnotherKey(t *testing.T) {
	file := newBatchFile(t, post("a"), post("b"))
	require.Equal(t, exitOK, file.run().code)

	t.Setenv("LH_KEY_ID", " "+fake.KeyID+"\n")
	assert.NotContains(t, file.run().err, "another key")

	file.server.AddKey("second-id", "second-secret")
	t.Setenv("LH_KEY_ID", "second-id")
	t.Setenv("LH_KEY_SECRET", "second-secret")
	file.write(post("a"), post("b"), post("c"))

	for range 2 {
		got := file.run()

		assert.Equal(t, exitOK, got.code)
		assert.Contains(t, got.err, "2 of the skipped rows were sent with another key")
		assert.Contains(t, got.err, "to start afresh, give -journal another file")
		assert.Contains(t, got.err, "that key is the fake's")
		assert.Len(t, file.things.Items(), 3)

		for _, private := range []string{fake.KeyID, fake.KeySecret, "second-id", "second-secret"} {
			assert.NotContains(t, got.err+contentOf(t, file.path+".journal"), private)
		}
	}
}

func TestBulkDryRunWithoutAKeyTakesTheJournalOfARunThroughTheProxy(t *testing.T) {
	file := newBatchFile(t, post("a"))
	file.server.AddKey("real-id", "real-secret")
	t.Setenv("LH_KEY_ID", "real-id")
	t.Setenv("LH_KEY_SECRET", "real-secret")
	require.Equal(t, exitOK, file.run().code)

	t.Setenv("LH_KEY_ID", "")
	t.Setenv("LH_KEY_SECRET", "")
	t.Setenv("LH_BASE_URL", fake.BaseURL)

	got := file.run("-dry-run")
	assert.Equal(t, exitOK, got.code, got.err)
	assert.Contains(t, got.out, `"skip"`)
}

func TestBulkOpensTheJournalOfAnEarlierRelease(t *testing.T) {
	rows := contentOf(t, filepath.Join("testdata", "rows.jsonl"))
	journal := contentOf(t, filepath.Join("testdata", "rows.jsonl.journal"))
	results := contentOf(t, filepath.Join("testdata", "results.jsonl"))

	file := newBatchFile(t, rows)
	require.NoError(t, os.WriteFile(file.path+".journal", []byte(journal), 0o600))

	got := file.run()

	require.Equal(t, "done done failed done unknown done", outcomesIn(t, got.out))
	for i, want := range parseResults(t, results) {
		if want.Outcome == outcomeDone {
			assert.Equal(t, want, parseResults(t, got.out)[i])
		}
	}
	assert.NotContains(t, got.err, "another key")
	assert.Empty(t, file.things.Items())

	file.write(strings.Replace(rows, `"001"`, `1`, 1))
	assert.Contains(t, file.run().err, `back under new ids: "1"`)
}

func TestAnEarlierReleaseCanReadWhatBulkKeeps(t *testing.T) {
	// This is the type into which 520a50f decodes.
	type earlierReply struct {
		Status  int    `json:"status"`
		Digest  string `json:"digest"`
		Local   bool   `json:"local,omitempty"`
		Body    string `json:"body,omitempty"`
		Omitted string `json:"omitted,omitempty"`
	}

	kept := string(encode(reply{Copies: 2, Key: fingerprintOf("id"), Status: 201, Digest: "abc", Body: "{}"}))
	assert.Equal(t, `{"STATUS":2,"DIGEST":"a5614527","status":201,"digest":"abc","body":"{}"}`, kept)

	decoder := json.NewDecoder(strings.NewReader(kept))
	decoder.DisallowUnknownFields()

	var read earlierReply
	require.NoError(t, decoder.Decode(&read))
	assert.Equal(t, earlierReply{Status: 201, Digest: "abc", Body: "{}"}, read)
}

func TestARealKeyMayGoThroughTheProxyOneDayAndDirectTheNext(t *testing.T) {
	realKey, fakesKey := fingerprintOf("a real key"), fingerprintOf(fake.KeyID)

	assert.True(t, accountMark{key: realKey}.mayShareJournalWith(accountMark{isLocal: true, key: realKey}))
	assert.False(t, accountMark{key: realKey}.mayShareJournalWith(accountMark{isLocal: true, key: fakesKey}))
}
