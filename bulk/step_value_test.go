package bulk_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/bulk"
)

const largeNumbers = `{"id":7311122233344455567,"list":[1234567]}`

var largeNumbersDecoded = map[string]any{
	"id":   json.Number("7311122233344455567"),
	"list": []any{json.Number("1234567")},
}

func TestAValueKeepsItsDigits(t *testing.T) {
	d := newJournalled(t)
	s := newShop(t)
	s.Handle("/v1/large", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, largeNumbers)
	})

	create := func(ctx context.Context) (made map[string]any, err error) {
		err = s.client.Do(ctx, "POST", "/v1/large", nil, &made)
		return made, err
	}

	// The first run gets the step's value fresh, the second from the journal, and the third gets that of Map.
	var values []map[string]any
	for _, ending := range []error{errors.New("not yet"), nil, nil} {
		values, _, _ = bulk.Map(t.Context(), s.client, []string{"a"}, func(ctx context.Context, _ string) (map[string]any, error) {
			made, err := bulk.Step(ctx, "create", create)
			assert.NoError(t, err)
			assert.Equal(t, largeNumbersDecoded, made)
			return made, ending
		}, bulk.Journal(d.path))
	}

	assert.Equal(t, []map[string]any{largeNumbersDecoded}, values)
	assert.Equal(t, 1, s.Stats().Calls)
}

func TestAJournalOfTheFirstReleaseWithValuesOpensWhole(t *testing.T) {
	d := newJournalled(t)
	d.overwrite(released(t, "format2", "values.journal"))

	runAgain := func(context.Context) (map[string]any, error) {
		return map[string]any{"ran": "again"}, nil
	}
	items := []string{"mapped", "stepped", "doubtful", "fails"}

	values, report, _ := bulk.Map(t.Context(), newShop(t).client, items, func(ctx context.Context, _ string) (map[string]any, error) {
		return bulk.Step(ctx, "create", runAgain)
	}, bulk.Journal(d.path))

	assert.Equal(t, []map[string]any{largeNumbersDecoded, largeNumbersDecoded, nil, {"ran": "again"}}, values)
	assert.Equal(t, 1, report.Skipped)
	require.Len(t, report.Unknown, 1)
	assert.ErrorContains(t, report.Unknown[0].Err, "status 502")
}

// tagged writes a field that it does not read.
type tagged struct {
	ID   any
	Text string
}

func (v tagged) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]any{"ID": v.ID, "Text": v.Text, "Kind": "tagged"})
}

func TestAValueThatEncodesItselfKeepsItsDigitsAndItsText(t *testing.T) {
	d := newJournalled(t)
	id := json.Number("7311122233344455567")

	do := func(context.Context, string) (tagged, error) {
		return tagged{ID: id, Text: "caf\xe9"}, nil
	}
	_, _, err := bulk.Map(t.Context(), newShop(t).client, []string{"a"}, do, bulk.Journal(d.path))
	require.NoError(t, err)

	values, _, err := bulk.Map(t.Context(), newShop(t).client, []string{"a"}, do, bulk.Journal(d.path))
	require.NoError(t, err)
	assert.Equal(t, []tagged{{ID: id, Text: "caf\uFFFD"}}, values)
}
