package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestAnAnswerSettlesOneDoubt(t *testing.T) {
	file := newBatchFile(t, post("c"))
	file.server.Inject(fake.Fault{Method: "POST", Status: 500, Times: 2}, fake.Fault{Method: "POST", AfterHandling: true})
	require.Equal(t, exitUnknown, file.run().code)

	assert.Contains(t, file.run("-resend", "c").err, `may not have landed: "c@2"`)
	file.expectRefusal(`look again, and then give -landed or -resend with "c@2"`, "-resend", "c")

	require.Equal(t, exitUnknown, file.run().code)
	file.expectRefusal("look again", "-resend", "c")

	require.Equal(t, exitUnknown, file.run("-resend", "c@2").code)
	file.expectRefusal(`with "c@3"`, "-resend", "c@2")

	assert.Equal(t, exitOK, file.run("-landed", "c").code)
	assert.Len(t, file.things.Items(), 1)
}

func TestAnAnswerSettlesOneDoubtThatACrashHasLeft(t *testing.T) {
	file := newBatchFile(t, post("c"))

	// A crash during the write leaves the journal without its last record.
	crashIn := func(flags ...string) {
		require.Equal(t, exitOK, file.run(flags...).code)

		journal := strings.TrimSuffix(contentOf(t, file.path+".journal"), "\n")
		require.NoError(t, os.WriteFile(file.path+".journal", []byte(journal), 0o600))
	}

	crashIn()
	crashIn("-resend", "c")

	file.expectRefusal("look again", "-resend", "c")
}

func TestTheNameOfASecondSendingIsNoOtherRowsID(t *testing.T) {
	file := newBatchFile(t, post("c@2"), post("c"))
	file.server.Inject(fake.Fault{Method: "POST", After: 1, Status: 500, Times: 2})
	file.run()

	assert.Contains(t, file.run("-resend", "c").err, `may not have landed: "c@@2"`)
	assert.Equal(t, exitOK, file.run("-resend", "c@@2").code)
}

func TestAnswersThatChangeNothingMayBeGivenAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second or more")
	}

	file := newBatchFile(t, post("a"), post("b"), post("c"), post("d"))
	file.server.Inject(fake.Fault{Method: "POST", Times: 3, Status: 500})
	file.server.Inject(fake.Fault{Method: "POST", AfterHandling: true})
	require.Equal(t, "unknown unknown unknown unknown", outcomesIn(t, file.run().out))

	answers := []string{"-landed", "a", "-resend", "b", "-resend", "c"}
	file.server.Inject(fake.Fault{Method: "POST", After: 1, Status: 422})
	require.Equal(t, "done done failed unknown", outcomesIn(t, file.run(answers...).out))

	got := file.run(append(answers, "-resend", "b@2", "-landed", "d")...)

	assert.Equal(t, exitOK, got.code, got.err)
	assert.Len(t, file.things.Items(), 3)
}
