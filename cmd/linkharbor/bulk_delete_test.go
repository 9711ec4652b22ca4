package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestADeleteThatFindsItsOwnWorkIsDone(t *testing.T) {
	flags := []string{"-X", "DELETE", "-path", "/v1/example/{id}"}

	withOneThing := func(t *testing.T) virtualBatch {
		file := newVirtualBatch(t, "id", "1")
		file.create("a")
		return file
	}
	expectGone := func(t *testing.T, file virtualBatch) {
		got := file.run(flags...)

		assert.Equal(t, exitOK, got.code, got.err)
		assert.Contains(t, got.out, `"outcome":"done","status":404`)
		assert.Empty(t, file.slugs())
	}

	bubble(t, "an earlier attempt lost its reply", func(t *testing.T) {
		file := withOneThing(t)
		file.server.Inject(fake.Fault{Method: "DELETE", AfterHandling: true})

		expectGone(t, file)
	})
	bubble(t, "an earlier run did", func(t *testing.T) {
		file := withOneThing(t)
		file.server.Inject(fake.Fault{Method: "DELETE", AfterHandling: true, Status: 502, Times: -1})
		require.Equal(t, exitUnknown, file.run(flags...).code)
		file.server.ClearFaults()

		expectGone(t, file)
	})
	bubble(t, "an earlier run crashed", func(t *testing.T) {
		file := withOneThing(t)
		require.Equal(t, exitOK, file.run(flags...).code)

		torn := strings.TrimSuffix(contentOf(t, file.path+".journal"), "\n")
		require.NoError(t, os.WriteFile(file.path+".journal", []byte(torn), 0o600))

		expectGone(t, file)
	})
	bubble(t, "a thing that was never there is a failure", func(t *testing.T) {
		file := newVirtualBatch(t, "id", "1")

		for range 2 {
			assert.Equal(t, "failed", outcomesIn(t, file.run(flags...).out))
		}
	})
}
