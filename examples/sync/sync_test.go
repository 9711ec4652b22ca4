package main

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

const testPath = "/v1/example"

// account is a fake with a collection, and the settings for syncing it.
type account struct {
	settings
	t          *testing.T
	fake       *linkharbortest.Server
	client     *linkharbor.Client
	collection *linkharbortest.Collection
}

// withAccount runs test in virtual time. The collection starts with things.
func withAccount(t *testing.T, things []string, test func(t *testing.T, a *account)) {
	synctest.Test(t, func(t *testing.T) {
		a := &account{t: t, settings: settings{path: testPath, keyField: "slug", mayDelete: true}}
		a.fake, a.client = linkharbortest.Start(t)
		a.collection = a.fake.AddCollection(testPath)

		for _, body := range things {
			require.NoError(t, a.client.Do(t.Context(), "POST", testPath, json.RawMessage(body), nil))
		}
		test(t, a)
	})
}

// sync runs one sync, and returns the writes that it sent.
func (a *account) sync(file string) (writes []string, err error) {
	before := len(a.fake.Requests())
	err = syncFile(a.t.Context(), a.client, a.settings, []byte(file), io.Discard)

	for _, request := range a.fake.Requests()[before:] {
		if request.Method != "GET" && strings.HasPrefix(request.URI, testPath) {
			writes = append(writes, describe(request))
		}
	}
	return writes, err
}

func describe(request linkharbortest.Request) string {
	if request.Method == "DELETE" {
		return "DELETE " + request.URI
	}
	return request.Method + " " + request.URI + " " + string(request.Body)
}

func (a *account) answerListWith(body string) {
	a.fake.Inject(linkharbortest.Fault{Path: "GET " + testPath, Times: -1, Status: http.StatusOK, Body: body})
}

func TestOnlyWhatDiffersIsWrittenAndOnlyOnce(t *testing.T) {
	cases := map[string]struct {
		things []string
		file   string
		writes []string
	}{
		"a create, an update and a delete": {
			things: []string{`{"slug":"a","n":1}`, `{"slug":"b"}`},
			file:   `[{"slug":"a","n":2},{"slug":"c"}]`,
			writes: []string{`PATCH /v1/example/1 {"n":2}`, `DELETE /v1/example/2`, `POST /v1/example {"slug":"c"}`},
		},
		"a byte-order mark and CRLF": {
			things: []string{`{"slug":"a","n":1}`},
			file:   "\uFEFF[\r\n  {\"slug\": \"a\", \"n\": 1\r\n}\r\n]\r\n",
		},
		"fields that the service adds": {
			things: []string{`{"slug":"a","clicks":7}`},
			file:   `[{"slug":"a"}]`,
		},
		"a field that one row has lost": {
			things: []string{`{"slug":"a","note":""}`, `{"slug":"b","note":"y"}`},
			file:   `[{"slug":"a"},{"slug":"b","note":"y"}]`,
			writes: []string{`PATCH /v1/example/1 {"note":null}`},
		},
		"the same values, spelled otherwise": {
			things: []string{`{"slug":"a","price":9.9,"text":"R\u0026D","tags":[{"x":1,"y":100}]}`},
			file:   `[{"slug":"a","price":9.90,"text":"R&D","tags":[ {"y": 1e2, "x": 1} ]}]`,
		},
		"values that only look alike": {
			things: []string{`{"slug":"a","big":7311122233344455567,"list":[1,2],"on":true,"text":"1"}`},
			file:   `[{"slug":"a","big":7311122233344455568,"list":[2,1],"on":false,"text":1}]`,
			writes: []string{`PATCH /v1/example/1 {"big":7311122233344455568,"list":[2,1],"on":false,"text":1}`},
		},
		"large numbers as keys": {
			things: []string{`{"slug":7311122233344455567}`},
			file:   `[{"slug":7311122233344455567},{"slug":7311122233344455568}]`,
			writes: []string{`POST /v1/example {"slug":7311122233344455568}`},
		},
		"a key that was typed anew": {
			things: []string{`{"slug":"Home "}`},
			file:   `[{"slug":"home"}]`,
			writes: []string{`PATCH /v1/example/1 {"slug":"home"}`},
		},
		"a key that another thing has in another case": {
			things: []string{`{"slug":"Ab3"}`, `{"slug":"aB3 "}`, `{"slug":"aB3"}`, `{"slug":"c"}`},
			file:   `[{"slug":"aB3"},{"slug":"c"}]`,
			writes: []string{`DELETE /v1/example/1`, `DELETE /v1/example/2`},
		},
		"two keys that differ only in case, on both sides": {
			things: []string{`{"slug":"Ab3","n":1}`, `{"slug":"aB3","n":1}`},
			file:   `[{"slug":"aB3","n":2},{"slug":"Ab3","n":1}]`,
			writes: []string{`PATCH /v1/example/2 {"n":2}`},
		},
		"fields that the service adds inside others": {
			things: []string{`{"slug":"a","style":{"color":"red","font":"x","edge":{"w":1,"unit":"px"}},"links":[{"url":"u","id":7}]}`},
			file:   `[{"slug":"a","style":{"color":"red","edge":{"w":1}},"links":[{"url":"u"}]}]`,
		},
		"an object that the service adds to a row without one": {
			things: []string{`{"slug":"a","style":{"color":"red","font":"x"}}`, `{"slug":"b","style":{"font":"x"}}`},
			file:   `[{"slug":"a","style":{"color":"red"}},{"slug":"b"}]`,
		},
		"changes inside an object or a list": {
			things: []string{`{"slug":"a","style":{"color":"red","font":"x"},"links":[{"url":"u"},{"url":"v"}]}`},
			file:   `[{"slug":"a","style":{"color":"blue"},"links":[{"url":"u"}]}]`,
			writes: []string{`PATCH /v1/example/1 {"links":[{"url":"u"}],"style":{"color":"blue"}}`},
		},
		"an inner field or an object that one row has lost": {
			things: []string{`{"slug":"a","style":{"x":1,"y":1}}`, `{"slug":"b","style":{"x":1,"y":1}}`, `{"slug":"c","style":{"x":1}}`},
			file:   `[{"slug":"a","style":{"x":1,"y":1}},{"slug":"b","style":{"x":1}},{"slug":"c"}]`,
			writes: []string{`PATCH /v1/example/2 {"style":{"x":1}}`, `PATCH /v1/example/3 {"style":null}`},
		},
		"an object that is cleared": {
			things: []string{`{"slug":"a","style":{"x":1}}`, `{"slug":"b","style":{"x":1}}`},
			file:   `[{"slug":"a","style":null},{"slug":"b"}]`,
			writes: []string{`PATCH /v1/example/1 {"style":null}`, `PATCH /v1/example/2 {"style":null}`},
		},
		"doubles, however many": {
			things: []string{`{"slug":"a","n":1}`, `{"slug":"a","n":2}`, `{"slug":"a","n":2}`},
			file:   `[{"slug":"a","n":2}]`,
			writes: []string{`PATCH /v1/example/1 {"n":2}`, `DELETE /v1/example/2`, `DELETE /v1/example/3`},
		},
	}

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			withAccount(t, c.things, func(t *testing.T, a *account) {
				writes, err := a.sync(c.file)
				require.NoError(t, err)
				assert.ElementsMatch(t, c.writes, writes)

				writes, err = a.sync(c.file)
				require.NoError(t, err)
				assert.Empty(t, writes)
			})
		})
	}
}

func TestABadFileIsRefusedBeforeAnyRequest(t *testing.T) {
	causeFor := map[string]string{
		``:                            "not a whole JSON list",
		`{"slug":"a"}`:                "not a whole JSON list",
		`[{"slug":"a"}] []`:           "not a whole JSON list",
		`null`:                        "null",
		`[null]`:                      `row 1 has no text or number in "slug"`,
		`[{"slug":"a"},{"slug":" "}]`: `row 2 has no text or number in "slug"`,
		`[{"slug":"a","id":1}]`:       `row 1 has an "id"`,
		`[{"slug":"a"},{"slug":"a"}]`: `rows 1 and 2 both have the key "a"`,
		`[{"slug":7},{"slug":"7"}]`:   `rows 1 and 2 both have the key "7"`,
		"[{\"slug\":\"caf\xe9\"}]":    "UTF-8",
	}
	for length := range len(firstNight) {
		causeFor[firstNight[:length]] = "not a whole JSON list"
	}

	withAccount(t, nil, func(t *testing.T, a *account) {
		for file, cause := range causeFor {
			_, err := a.sync(file)
			assert.ErrorContains(t, err, cause, file)
		}
		assert.Empty(t, a.fake.Requests())
	})
}

func TestAnOddListIsNotTakenForTheCollection(t *testing.T) {
	replies := []string{
		``, `null`, `{}`, `[]`, `<html>Sign in</html>`, `{"data":[]}`, `{"items":null}`, `{"items":{}}`, `{"items":[`,
		`{"items":[null]}`,
		`{"items":[{"slug":"a"}]}`,
		`{"items":[{"id":1}]}`,
		`{"items":[{"id":1,"slug":"a"},{"id":1,"slug":"a"}]}`,
		`{"items":[],"next":"abc"}`,
	}

	for _, reply := range replies {
		withAccount(t, nil, func(t *testing.T, a *account) {
			a.answerListWith(reply)

			writes, err := a.sync(`[{"slug":"a"}]`)

			assert.ErrorContains(t, err, "could not be listed", reply)
			assert.Empty(t, writes, reply)
		})
	}
}

func TestAListInPartsChangesNothing(t *testing.T) {
	for _, part := range []linkharbortest.Fault{
		{Body: `{"items":[]}`, Header: http.Header{"Link": {`</v1/example?page=2>; rel="next"`}}},
		{Body: `{"items":[],"has_more":true}`},
		{Body: `{"items":[],"total":1}`},
	} {
		withAccount(t, nil, func(t *testing.T, a *account) {
			part.Status = http.StatusOK
			a.fake.Inject(part)

			writes, err := a.sync(`[{"slug":"a"}]`)

			assert.ErrorIs(t, err, linkharbor.ErrPartialList)
			assert.Empty(t, writes)
		})
	}
}

func TestAWholeListMayHaveOtherFields(t *testing.T) {
	withAccount(t, nil, func(t *testing.T, a *account) {
		a.answerListWith(`{"items":[],"total":0,"has_more":false,"request_id":"r"}`)

		writes, err := a.sync(`[{"slug":"a"}]`)

		require.NoError(t, err)
		assert.Len(t, writes, 1)
	})
}

func TestNoThingIsGuessedAmongKeysThatLookAlike(t *testing.T) {
	withAccount(t, []string{`{"slug":"aB3"}`, `{"slug":"Ab3"}`, `{"slug":"c"}`}, func(t *testing.T, a *account) {
		for file, cause := range map[string]string{
			`[{"slug":"ab3"}]`:             `"ab3" could mean "aB3" or "Ab3"`,
			`[{"slug":"c"},{"slug":"C "}]`: `["c" "C "] differ only in case`,
			`[{"slug":"d"},{"slug":"D"}]`:  `["d" "D"] differ only in case`,
		} {
			writes, err := a.sync(file)

			assert.ErrorContains(t, err, cause)
			assert.Empty(t, writes)
		}
	})
}

func TestAnIDGoesIntoThePathAsItWasListed(t *testing.T) {
	withAccount(t, nil, func(t *testing.T, a *account) {
		a.answerListWith(`{"items":[{"id":7311122233344455567,"slug":"a"},{"id":"x/y","slug":"b"}]}`)
		a.allowMassDelete = true

		writes, err := a.sync(`[]`)

		require.NoError(t, err)
		assert.ElementsMatch(t, []string{"DELETE /v1/example/7311122233344455567", "DELETE /v1/example/x%2Fy"}, writes)
	})
}

func TestDeletingMostOfTheCollectionNeedsLeave(t *testing.T) {
	withAccount(t, []string{`{"slug":"a"}`, `{"slug":"b"}`, `{"slug":"c"}`}, func(t *testing.T, a *account) {
		for _, file := range []string{`[]`, `[{"slug":"a"}]`, `[{"slug":"x"},{"slug":"y"},{"slug":"z"}]`} {
			writes, err := a.sync(file)
			assert.ErrorContains(t, err, "-allow-mass-delete", file)
			assert.Empty(t, writes, file)
		}

		a.allowMassDelete = true
		_, err := a.sync(`[]`)
		require.NoError(t, err)
		assert.Empty(t, a.collection.Items())
	})
}

func TestOnlyTheServiceCanSayThatAThingIsGone(t *testing.T) {
	withAccount(t, []string{`{"slug":"a"}`, `{"slug":"b"}`}, func(t *testing.T, a *account) {
		gateway := linkharbortest.GatewayPage(http.StatusNotFound)
		gateway.Method = "DELETE"
		a.fake.Inject(gateway)
		_, err := a.sync(`[{"slug":"a"}]`)
		require.ErrorContains(t, err, "1 failed")

		a.fake.Inject(linkharbortest.Fault{Method: "DELETE", AfterHandling: true})
		writes, err := a.sync(`[{"slug":"a"}]`)
		require.NoError(t, err)
		assert.Equal(t, []string{"DELETE /v1/example/2", "DELETE /v1/example/2"}, writes)
	})
}

func TestAWriteThatLandsAfterTheNextRunIsClearedAway(t *testing.T) {
	withAccount(t, nil, func(t *testing.T, a *account) {
		const file = `[{"slug":"a"}]`
		a.fake.Inject(linkharbortest.Fault{Method: "POST", Status: http.StatusGatewayTimeout})
		_, err := a.sync(file)
		require.ErrorIs(t, err, linkharbor.ErrOutcomeUnknown)
		_, err = a.sync(file)
		require.NoError(t, err)

		// The gateway passes the first write on at last.
		require.NoError(t, a.client.Do(t.Context(), "POST", testPath, json.RawMessage(`{"slug":"a"}`), nil))

		writes, err := a.sync(file)
		require.NoError(t, err)
		assert.Equal(t, []string{"DELETE /v1/example/2"}, writes)
	})
}
