package bulk_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/bulk"
)

func TestInspectTellsWhereAJobWouldBeginAndChangesNothing(t *testing.T) {
	d := newJournalled(t)
	content := format2 + "d 12"
	d.overwrite(content)

	found, err := bulk.Inspect[string, string](strings.Fields("new doubtful a fails"), bulk.Journal(d.path), bulk.AllowEdits())

	require.NoError(t, err)
	assert.Equal(t, []string{"", "", "first", ""}, found.Values)
	assert.Equal(t, []string{"new", "fails"}, found.Report.NotStarted)
	require.Len(t, found.Report.Unknown, 1)
	assert.Equal(t, "doubtful", found.Report.Unknown[0].Item)

	found, err = bulk.Inspect[string, string]([]string{"fails"}, bulk.Journal(d.path))

	require.NoError(t, err)
	assert.Equal(t, []string{"first"}, found.GoneValues)
	assert.Equal(t, 2, found.GoneUnknown)
	assert.Equal(t, content, d.content())
}

func TestInspectRefusesAJournalAsMapDoes(t *testing.T) {
	do := func(context.Context, string) (int, error) { return 0, nil }

	for name, content := range map[string]string{
		"no journal":           "id,name\n",
		"no values":            format1(t, "ended.journal"),
		"values of other type": format2,
		"another job's":        format1(t, "killed.journal"),
	} {
		d := newJournalled(t)
		d.overwrite(content)

		_, err := bulk.Inspect[string, int]([]string{"a"}, bulk.Journal(d.path))
		_, _, want := bulk.Map(t.Context(), newShop(t).client, []string{"a"}, do, bulk.Journal(d.path))

		require.Error(t, want, name)
		assert.EqualError(t, err, want.Error(), name)
	}
}

func TestInspectNeedsOptionsThatFit(t *testing.T) {
	_, err := bulk.Inspect[string, int](nil)
	require.ErrorContains(t, err, "needs a Journal")

	_, err = bulk.Inspect[int, int](nil, bulk.Journal(newJournalled(t).path), bulk.ID(strings.ToLower))
	require.ErrorContains(t, err, "the items' type, int")
}
