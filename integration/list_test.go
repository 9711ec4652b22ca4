package integration_test

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

type link struct {
	ID  lh.ID  `json:"id"`
	URL string `json:"url"`
}

// twoLinks returns a reply with two items, and with the given fields and Link headers.
func twoLinks(fields string, linkHeaders ...string) fake.Fault {
	body := `{"items":[{"id":1,"url":"a"},{"id":2,"url":"b"}]`
	if fields != "" {
		body += "," + fields
	}

	reply := fake.Fault{Status: 200, Header: header(), Body: body + "}", Times: always}
	for _, value := range linkHeaders {
		reply.Header.Add("Link", value)
	}
	return reply
}

func TestAListThatSaysThereIsMoreIsPartial(t *testing.T) {
	for _, c := range []struct {
		reply fake.Fault
		sign  string
	}{
		{twoLinks(`"page":1,"total_pages":3`), `"total_pages"`},
		{twoLinks(`"meta":{"current_page":2,"last_page":3}`), `"meta.last_page"`},
		{twoLinks(`"has_more":1`), `"has_more"`},
		{twoLinks(`"hasMore":"True"`), `"hasMore"`},
		{twoLinks(`"total":3`), `"total"`},
		{twoLinks(`"total_count":"250","has_more":false`), `"total_count"`},
		{twoLinks(`"cursor":"private"`), `"cursor"`},
		{twoLinks(`"next_cursor":"private"`), `"next_cursor"`},
		{twoLinks(`"nextPageToken":"private"`), `"nextPageToken"`},
		{twoLinks(`"next_page":2`), `"next_page"`},
		{twoLinks(`"meta":{"pagination":{"total":3}}`), `"meta.pagination.total"`},
		{twoLinks(`"links":{"next":{"href":"/v1/links?private"}}`), `"links.next"`},
		{twoLinks(`"pageInfo":{"hasNextPage":true}`), `"pageInfo.hasNextPage"`},
		{twoLinks("", `</v1/links?private>; rel="next"`), "Link"},
		{twoLinks("", `</a>; rel=prev, </b?ids=1,2>; title="a, b";REL = Next`), "Link"},
		{twoLinks("", `</a>; rel="first"`, `</b>; rel="last next"`), "Link"},
	} {
		bubble(t, c.sign, func(t *testing.T) {
			server, client := fake.Start(t)
			server.Inject(c.reply)

			links, err := lh.List[link](t.Context(), client, "/v1/links?key=private")
			require.ErrorIs(t, err, lh.ErrPartialList)
			assert.Equal(t, []link{{"1", "a"}, {"2", "b"}}, links)
			assert.ErrorContains(t, err, "GET /v1/links")
			assert.ErrorContains(t, err, c.sign)
			assert.NotContains(t, err.Error(), "private")

			pages, err := client.ListPages(t.Context())
			require.ErrorIs(t, err, lh.ErrPartialList)
			assert.Len(t, pages.Items, 2)
			assert.JSONEq(t, c.reply.Body, string(pages.Raw))

			assert.Len(t, apiCalls(server), 2, "nothing is followed or repeated")
			assert.NoError(t, client.Health().Err)
		})
	}
}

func TestOtherExtrasLeaveAListWhole(t *testing.T) {
	for _, reply := range []fake.Fault{
		twoLinks(`"page":3,"pages":3`),
		twoLinks(`"total_pages":1`),
		twoLinks(`"has_more":false,"total":2,"next_cursor":null,"cursor":"","next_page":0`),
		twoLinks(`"request_id":"r1","limit":50,"total_views":900,"max_pages":10,"next_billing":"2027-01-01"`),
		twoLinks(`"prev_cursor":"c","previous":"/v1/links"`),
		twoLinks(`"pageInfo":{"hasNextPage":false,"endCursor":"c"}`),
		twoLinks(`"cursor":{"after":null},"links":{"self":"/v1/links","next":null}`),
		twoLinks(`"stats":{"total":900},"meta":"next","total":null`),
		twoLinks("", `</next>; rel="prev", </a;rel=next>; rel="preload"`),
		twoLinks("", `</a>; title="x; rel=next"; rel="next-archive"`),
	} {
		server, client := fake.Start(t)
		server.Inject(reply)

		links, err := lh.List[link](t.Context(), client, "/v1/links")
		assert.NoError(t, err, "%s %v", reply.Body, reply.Header)
		assert.Len(t, links, 2)
	}
}

func TestAReusedListIsStillPartial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, client := fake.Start(t)
		server.Inject(twoLinks("", `</b>; rel="next"`))

		for range 2 {
			assert.ErrorIs(t, list(t, client, lh.MaxAge(time.Minute)), lh.ErrPartialList)
		}
		assert.Len(t, apiCalls(server), 1)
	})
}

func TestListKeepsTheDigitsOfNumbers(t *testing.T) {
	server, client := fake.Start(t)
	server.Inject(fake.Fault{Status: 200, Body: `{"items":[{"id":9007199254740993}]}`})

	items, err := lh.List[map[string]any](t.Context(), client, "/v1/links")
	require.NoError(t, err)
	assert.Equal(t, []map[string]any{{"id": json.Number("9007199254740993")}}, items)
}

func TestListGivesNoItemsFromAReplyThatDoesNotFit(t *testing.T) {
	for _, body := range []string{`{}`, `[]`, `null`, `{"items":null}`, `{"items":3}`, `{"items":[{"url":"a"},{"url":7}]}`} {
		server, client := fake.Start(t)
		server.Inject(fake.Fault{Status: 200, Body: body})

		links, err := lh.List[link](t.Context(), client, "/v1/links")
		assert.ErrorIs(t, err, lh.ErrDecode, body)
		assert.Nil(t, links, body)
	}
}

func TestListSendsNothingToABadPath(t *testing.T) {
	server, client := fake.Start(t)

	_, err := lh.List[link](t.Context(), client, "/v1/pages/../token")
	assert.ErrorIs(t, err, lh.ErrNotSent)
	assert.Empty(t, server.Requests())
}
