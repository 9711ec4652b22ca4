package integration_test

import (
	"context"
	"encoding/json"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func startIngest(t *testing.T, opts ...lh.Option) (*fake.Server, func(lh.Event) (*lh.IngestReply, error)) {
	server := fake.New()
	client, err := server.IngestClient(opts...)
	require.NoError(t, err)
	return server, func(e lh.Event) (*lh.IngestReply, error) { return client.Send(t.Context(), e) }
}

func TestCardsTellTheTruthAndFit(t *testing.T) {
	long := func(n int) string { return strings.Repeat("é", n) }
	var players, fitted []string
	for i := range 60 {
		players = append(players, strconv.Itoa(10+i)+long(31))
		fitted = append(fitted, strconv.Itoa(10+i)+long(30))
	}
	names, err := json.Marshal(fitted[:50])
	require.NoError(t, err)
	for _, c := range []struct {
		card lh.Card
		want string
	}{
		{lh.GameServer{}, `{"type":"game_server","online":false,"players_online":0}`},
		{
			&lh.GameServer{Online: true, Name: long(81), Players: players, PlayersMax: 20, URL: " HTTPS://a.test/X\n", Address: long(120)},
			`{"type":"game_server","online":true,"name":"` + long(80) + `","players":` + string(names) +
				`,"players_online":60,"players_max":20,"url":"https://a.test/X","address":"` + long(120) + `"}`,
		},
		{
			lh.GameServer{Players: []string{"ann", "bob", " ann ", "Ann"}},
			`{"type":"game_server","online":false,"players_online":3,"players":["ann","bob","Ann"]}`,
		},
		{
			lh.GameServer{Players: []string{long(32) + "1", long(32) + "2"}},
			`{"type":"game_server","online":false,"players_online":2,"players":["` + long(32) + `"]}`,
		},
		{
			lh.StatusCard{Title: "Shop", State: " Busy", Value: "0", Text: long(201), CTA: long(41)},
			`{"type":"status","title":"Shop","state":"busy","value":"0","text":"` + long(200) + `","cta":"` + long(40) + `"}`,
		},
	} {
		server, send := startIngest(t)
		reply, err := send(lh.Event{State: c.card})
		require.NoError(t, err)
		assert.Equal(t, &lh.IngestReply{OK: true, EventID: "1", EventType: "state.updated"}, reply)
		assert.JSONEq(t, c.want, string(server.IngestedState()))
	}
}

func TestEventData(t *testing.T) {
	server, send := startIngest(t)
	_, err := send(lh.Event{Name: "Player.Joined", Data: map[string]any{"n": int64(9007199254740993), "tags": []string{"a"}, "chat": strings.Repeat("😀", 501), "off": false}})
	require.NoError(t, err)
	got := server.IngestedEvents()[0]
	assert.Equal(t, "player.joined", got.Type)
	assert.Equal(t, map[string]json.RawMessage{
		"n": []byte("9007199254740993"), "tags": []byte(`["a"]`), "off": []byte("false"), "chat": []byte(`"` + strings.Repeat("😀", 500) + `"`),
	}, got.Data)
}

func TestIngestRefusesWhatWouldBeCorrupted(t *testing.T) {
	keys := func(n int, value string) map[string]any {
		data := map[string]any{}
		for i := range n {
			data[strconv.Itoa(i)] = value
		}
		return data
	}
	longURL := "https://a.test/" + strings.Repeat("x", 500)
	server, send := startIngest(t)
	for want, event := range map[string]lh.Event{
		"event or state":        {State: (*lh.GameServer)(nil)},
		"event has 81":          {Name: strings.Repeat("e", 81)},
		"event_id has 256":      {Name: "e", ID: strings.Repeat("é", 256)},
		"data has 41 keys":      {Name: "e", Data: keys(41, "")},
		"64 KB":                 {Name: "e", Data: keys(40, strings.Repeat("😀", 500))},
		"data.user is nested":   {Name: "e", Data: map[string]any{"user": struct{ Name string }{}}},
		"data.grid is nested":   {Name: "e", Data: map[string]any{"grid": [][]int{{1}}}},
		"data.ratio cannot":     {Name: "e", Data: map[string]any{"ratio": math.NaN()}},
		"data.link is a URL":    {Name: "e", Data: map[string]any{"link": longURL}},
		"state.url has 515":     {State: lh.GameServer{URL: longURL}},
		"state.image_url must":  {State: lh.StatusCard{ImageURL: "ftp://a.test/x"}},
		"state.address has 121": {State: lh.GameServer{Address: strings.Repeat("a", 121)}},
		"state.players_online":  {State: lh.GameServer{PlayersOnline: -1}},
		"state.state must":      {State: lh.StatusCard{State: "asleep"}},
	} {
		_, err := send(event)
		require.ErrorContains(t, err, want)
	}
	assert.Empty(t, server.Requests())
}

func TestIngestRetries(t *testing.T) {
	bubble(t, "keep the event's id", func(t *testing.T) {
		server, send := startIngest(t)
		server.Inject(fake.Fault{Status: 502, AfterHandling: true})
		reply, err := send(lh.Event{Name: "e"})
		require.NoError(t, err)
		assert.True(t, reply.Duplicate)
		reply, err = send(lh.Event{Name: "e"})
		require.NoError(t, err)
		assert.False(t, reply.Duplicate)
		assert.Len(t, server.IngestedEvents(), 2)
	})
	bubble(t, "never put an old state over a newer one", func(t *testing.T) {
		server, send := startIngest(t)
		server.Inject(fake.Fault{Status: 503})
		var sends sync.WaitGroup
		for _, event := range []lh.Event{{State: lh.GameServer{Online: true}}, {State: lh.GameServer{}}, {Name: "chat"}} {
			sends.Go(func() {
				_, err := send(event)
				assert.NoError(t, err)
			})
			synctest.Wait()
		}
		assert.Len(t, server.IngestedEvents(), 2, "neither a newer state nor an event without one waits")
		sends.Wait()
		assert.Len(t, server.IngestedEvents(), 2, "the state that was overtaken sends nothing")
		assert.Contains(t, string(server.IngestedState()), `"online":false`)
	})
	bubble(t, "stop at a 401", func(t *testing.T) {
		server, send := startIngest(t, lh.WithSigningKey("signing-key\n"))
		server.SetSigningKey("signing-key")
		_, err := send(lh.Event{Name: "e"})
		require.NoError(t, err)
		server.SetSigningKey("other")
		_, err = send(lh.Event{Name: "e"})
		require.ErrorIs(t, err, lh.ErrUnauthorized)
		assert.Equal(t, "signature_invalid", asAPIError(t, err).Code)
		assert.Equal(t, fake.Stats{Calls: 2, Unauthorized: 1}, server.Stats())
	})
}

func TestIngestSettings(t *testing.T) {
	t.Setenv("LH_INGEST_URL", " "+fake.BaseURL+fake.IngestPath+"/\n")
	t.Setenv("LH_INGEST_SECRET", fake.IngestSecret+"\r\n")
	client, err := lh.NewIngestClient(lh.WithHTTPClient(&http.Client{Transport: fake.New().Transport()}))
	require.NoError(t, err)
	_, err = client.Send(t.Context(), lh.Event{Name: "e"})
	require.NoError(t, err)

	for want, opt := range map[string]lh.Option{
		"ingest secret is empty": lh.WithIngest(fake.BaseURL+fake.IngestPath, ""),
		"/v1/ingest/{id}":        lh.WithIngest(fake.BaseURL+"/v1/ingest/", "secret"),
		"plain http":             lh.WithIngest("http://a.test"+fake.IngestPath, "secret"),
		"no API key":             lh.WithAPIKey("id", "secret"),
	} {
		_, err := lh.NewIngestClient(opt)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPlaceholderIngestURLIsRefused(t *testing.T) {
	for _, ending := range []string{"/ingest/0", "/ingest/0/", "/Ingest/0 \r\n", "/ingest/{id}", "/ingest/<id>"} {
		_, err := lh.NewIngestClient(lh.WithIngest(fake.BaseURL+"/v1"+ending, "secret"))
		require.ErrorContains(t, err, "placeholder", ending)
	}

	_, err := lh.NewIngestClient(lh.WithIngest(fake.BaseURL+"/v1/ingest/10", "secret"))
	require.NoError(t, err)
}

func TestANewerStateEndsAnOlderOne(t *testing.T) {
	bubble(t, "that hangs, whose event still arrives", func(t *testing.T) {
		server := fake.New()
		server.SetSigningKey("signing-key")
		server.RequireSignature(true)
		client, err := server.IngestClient(lh.WithSigningKey("signing-key"))
		require.NoError(t, err)
		server.Inject(fake.Fault{Hang: true})
		var older sync.WaitGroup
		older.Go(func() {
			reply, err := client.Send(t.Context(), lh.Event{Name: "heartbeat", State: lh.GameServer{Online: true}})
			assert.True(t, assert.NoError(t, err) && reply.Superseded && reply.EventType == "heartbeat")
		})
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		reply, err := client.Send(ctx, lh.Event{State: lh.GameServer{}})
		require.NoError(t, err)
		assert.False(t, reply.Superseded)
		older.Wait()
		assert.Contains(t, string(server.IngestedState()), `"online":false`)
		assert.Len(t, server.IngestedEvents(), 2)
	})
	for seed := range uint64(20) {
		bubble(t, "however requests overtake each other", func(t *testing.T) {
			server, send := startIngest(t)
			random := rand.New(rand.NewPCG(seed, 0))
			server.SetLatencyFunc(func() time.Duration { return time.Duration(random.Int64N(int64(400 * time.Millisecond))) })
			server.Inject(fake.Fault{Status: 502, After: int(seed), Times: 2})
			var sends sync.WaitGroup
			for i := range 30 {
				sends.Go(func() {
					_, err := send(lh.Event{State: lh.GameServer{PlayersOnline: i}})
					assert.NoError(t, err)
				})
				time.Sleep(30 * time.Millisecond)
			}
			sends.Wait()
			assert.Contains(t, string(server.IngestedState()), `"players_online":29`)
			assert.Less(t, len(server.IngestedEvents()), 30)
		})
	}
}

func TestAnIngestHookMaySendAState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var send func(lh.Event) (*lh.IngestReply, error)
		var server *fake.Server
		server, send = startIngest(t, lh.WithHooks(lh.Hooks{WaitStart: func(context.Context, lh.Wait) {
			_, err := send(lh.Event{State: lh.StatusCard{Title: "from the hook"}})
			assert.NoError(t, err)
		}}))
		server.Inject(fake.Fault{Status: 503})
		_, err := send(lh.Event{State: lh.StatusCard{Title: "first"}})
		require.NoError(t, err)
		assert.Contains(t, string(server.IngestedState()), "from the hook")
	})
}

func TestAnEventOfUnknownOutcomeCanBeSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, send := startIngest(t)
		server.Inject(fake.Fault{AfterHandling: true, Times: 6})
		_, err := send(lh.Event{Name: "e"})
		require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
		id, known := lh.EventID(err)
		require.True(t, known)
		reply, err := send(lh.Event{Name: "e", ID: id})
		require.NoError(t, err)
		assert.True(t, reply.Duplicate)
	})
}

func TestBlankNamesAreNoPlayers(t *testing.T) {
	server, send := startIngest(t)
	_, err := send(lh.Event{State: lh.GameServer{Players: strings.Split("", ",")}})
	require.NoError(t, err)
	assert.JSONEq(t, `{"type":"game_server","online":false,"players_online":0}`, string(server.IngestedState()))
}
