package linkharbortest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// sender returns a function that sends a request with a token, and returns its status and body.
func sender(t *testing.T, server *fake.Server) func(method, path, body string) string {
	wire := raw{server, t}
	token := wire.token()

	return func(method, path, body string) string {
		got := wire.send(method, path, token, body)
		return strings.TrimSpace(fmt.Sprint(got.status, " ", got.body))
	}
}

func TestACollectionCreatesListsFetchesAndDeletes(t *testing.T) {
	server := fake.New()
	things := server.AddCollection(" v1/example/ ")
	send := sender(t, server)

	assert.Equal(t, `200 {"items":[]}`, send("GET", "/v1/example", ""))
	assert.Equal(t, `201 {"id":"1","n":9007199254740993}`, send("POST", "/v1/example", `{"n": 9007199254740993}`))
	assert.Equal(t, `201 {"id":"2"}`, send("POST", "/v1/example", `{}`))
	assert.Equal(t, `200 {"id":"2"}`, send("GET", "/v1/example/2", ""))
	assert.Equal(t, `200 {"items":[{"id":"1","n":9007199254740993},{"id":"2"}]}`, send("GET", "/v1/example?q=1", ""))

	assert.Equal(t, `204`, send("DELETE", "/v1/example/1", ""))
	assert.Equal(t, `204`, send("DELETE", "/v1/example/2", ""))
	assert.Equal(t, `404 {"message":"No such item"}`, send("DELETE", "/v1/example/2", ""))
	assert.Equal(t, `404 {"message":"No such item"}`, send("GET", "/v1/example/2", ""))

	assert.Equal(t, `201 {"id":"3"}`, send("POST", "/v1/example", `{}`), "an id is not used again")
	assert.Equal(t, []fake.Item{{ID: "3", Path: "/v1/example", Body: json.RawMessage(`{"id":"3"}`)}}, things.Items())
}

func TestACollectionReplacesAndChanges(t *testing.T) {
	server := fake.New()
	server.AddCollection("/v1/example")
	send := sender(t, server)
	send("POST", "/v1/example", `{"a":1,"b":{"x":1},"c":9007199254740993}`)
	send("POST", "/v1/example", `{}`)

	assert.Equal(t, `200 {"b":{"y":2},"c":9007199254740993,"d":4,"id":"1"}`,
		send("PATCH", "/v1/example/1", `{"a": null, "b":{"y":2}, "d":4}`))
	assert.Equal(t, `200 {"e":5,"id":"1"}`, send("PUT", "/v1/example/1", `{"e":5}`))
	assert.Equal(t, `200 {"e":6,"id":"1"}`, send("PUT", "/v1/example/1", `{"e":6,"id":"1"}`), "what was read can be put back")

	for _, method := range []string{"PUT", "PATCH"} {
		assert.Equal(t, `404 {"message":"No such item"}`, send(method, "/v1/example/3", `{}`))
		assert.Contains(t, send(method, "/v1/example/1", `[]`), `400 {"error":"invalid_json"`)
		assert.Contains(t, send(method, "/v1/example/1", `{"id":"2"}`), `422 {"error":"validation_failed"`)
		assert.Contains(t, send(method, "/v1/example/1", `{"id":null}`), `422 {"error":"validation_failed"`)
		assert.Contains(t, send(method, "/v1/example", `{}`), "405")
	}
	assert.Equal(t, `200 {"items":[{"e":6,"id":"1"},{"id":"2"}]}`, send("GET", "/v1/example", ""))
}

func TestATestsOwnUpdateRouteComesBeforeTheCollections(t *testing.T) {
	accept := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) }
	server := fake.New()
	server.Handle("PUT /v1/example/{id}", accept)
	server.AddCollection("/v1/example")
	server.Handle("PATCH /v1/example/{id}", accept)
	send := sender(t, server)

	assert.Equal(t, "202", send("PUT", "/v1/example/1", `{}`))
	assert.Equal(t, "202", send("PATCH", "/v1/example/1", `{}`))
}

func TestEachParentHasItsOwnList(t *testing.T) {
	server := fake.New()
	pages := server.AddCollection("/v1/example")
	links := server.AddCollection("/v1/example/{id}/links")
	send := sender(t, server)

	send("POST", "/v1/example/7/links", `{}`)
	send("POST", "/v1/example/8/links", `{}`)

	assert.Equal(t, `200 {"items":[{"id":"2"}]}`, send("GET", "/v1/example/8/links", ""))
	assert.Equal(t, `200 {"id":"2"}`, send("GET", "/v1/example/8/links/2", ""))
	assert.Contains(t, send("GET", "/v1/example/7/links/2", ""), "404")
	assert.Contains(t, send("PUT", "/v1/example/7/links/2", `{}`), "404")
	assert.Equal(t, `200 {"id":"2","n":1}`, send("PATCH", "/v1/example/8/links/2", `{"n":1}`))
	assert.Len(t, links.Items(), 2)
	assert.Empty(t, pages.Items())
}

func TestACollectionRefusesBadRequestsForFree(t *testing.T) {
	server := fake.New()
	things := server.AddCollection("/v1/example")
	send := sender(t, server)

	for _, body := range []string{"", "null", "[]", "7", "{", "{} {}", "{\"title\":\"caf\xe9\"}"} {
		assert.Contains(t, send("POST", "/v1/example", body), `400 {"error":"invalid_json"`, body)
	}
	assert.Contains(t, send("POST", "/v1/example", `{"id":"9"}`), `422 {"error":"validation_failed"`)
	assert.Equal(t, "401", knock(t, server, "POST /v1/example"))

	assert.Empty(t, things.Items())
	assert.Equal(t, 600, server.Remaining())
}

func TestACollectionKeepsAWriteWhoseReplyIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		things := server.AddCollection("/v1/example")
		server.Inject(fake.Fault{Method: "POST", AfterHandling: true}, fake.Fault{Method: "POST"})

		for range 2 {
			err := client.Do(t.Context(), "POST", "/v1/example", map[string]string{"title": "Home"}, nil)
			require.ErrorIs(t, err, linkharbor.ErrOutcomeUnknown)
		}

		assert.Len(t, things.Items(), 1, "only the first write got through")
		assert.Equal(t, 599, server.Remaining())
	})
}

func TestConcurrentWritesGetIDsOfTheirOwn(t *testing.T) {
	server := fake.New()
	things := server.AddCollection("/v1/example")
	send := sender(t, server)

	var writers sync.WaitGroup
	for range 50 {
		writers.Go(func() { send("POST", "/v1/example", `{}`) })
	}
	writers.Wait()

	require.Len(t, things.Items(), 50)
	for i, item := range things.Items() {
		assert.Equal(t, fmt.Sprint(i+1), item.ID)
	}
}

func TestACollectionNeedsAPathOfItsOwn(t *testing.T) {
	server := fake.New()
	server.AddCollection("/v1/example")

	for _, path := range []string{"", "/", "/v1/example/", "/v1/token", fake.IngestPath, "/v1/a?b", "POST /v1/a", "https://a/b", "/v1/{a"} {
		assert.Panics(t, func() { server.AddCollection(path) }, path)
	}
}
