package linkharbor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// must keeps the examples short.
func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleClient_ListPages() {
	fake := linkharbortest.New()
	fake.SetPages(linkharbor.Page{ID: "1", Slug: "home", Title: "Home"})
	client := must(fake.Client()) // in production: linkharbor.NewClient()

	for _, page := range must(client.ListPages(context.Background())).Items {
		fmt.Println(page.ID, page.Slug, page.Title)
	}
	// Output: 1 home Home
}

func ExampleClient_Do() {
	fake := linkharbortest.New()
	fake.Handle("PATCH /v1/example/{id}", func(w http.ResponseWriter, r *http.Request) { // not a real endpoint
		_, _ = fmt.Fprintf(w, `{"seen":%q}`, r.URL.RequestURI())
	})
	fake.Inject(linkharbortest.Fault{Status: 503})
	client := must(fake.Client())

	var out struct{ Seen string }
	var resp linkharbor.Response
	path := must(linkharbor.Path("/v1/example/{id}", "a/b"))
	err := client.Do(context.Background(), "PATCH", path, map[string]string{"title": "New"}, &out,
		linkharbor.Query("lang", "en"), linkharbor.Header("X-Trace", "7"), linkharbor.Idempotent(), linkharbor.Capture(&resp))
	fmt.Println(out.Seen, resp.Attempts, err)
	// Output: /v1/example/a%2Fb?lang=en 2 <nil>
}

func ExampleClient_HTTPClient() {
	fake := linkharbortest.New()
	fake.Inject(linkharbortest.Fault{Status: 403, Body: `{"error":"insufficient_scope"}`})
	hc := must(fake.Client()).HTTPClient() // hand this to any library

	resp, err := hc.Get(linkharbortest.BaseURL + "/v1/pages")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	fmt.Println(errors.Is(linkharbor.CheckResponse(resp), linkharbor.ErrInsufficientScope))
	// Output: true
}

func ExampleClient_OnQuota() {
	client := must(linkharbortest.New().Client())
	stop := client.OnQuota(func(q linkharbor.QuotaSnapshot) {
		if q.Rate != nil {
			fmt.Println(q.Rate.Remaining, "of", q.Rate.Limit)
		}
	})
	defer stop()
	must(client.ListPages(context.Background()))
	// Output: 599 of 600
}

func ExampleClient_Quota() {
	fake := linkharbortest.New()
	fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 2500, Used: 1839, PaidRequests: 42_000})
	client := must(fake.Client())
	must(client.ListPages(context.Background()))

	if q, ok := client.Quota(); ok && q.Daily != nil && q.Credits != nil {
		fmt.Println(q.Daily.FreeRemaining, q.Credits)
	}
	// Output: 660 4.20
}

func ExampleClient_OnAlert() {
	fake := linkharbortest.New()
	fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 2500, Used: 1500})
	thresholds := linkharbor.DefaultAlertThresholds()
	thresholds.DailyLow = 0.5
	client := must(fake.Client(linkharbor.WithAlertThresholds(thresholds)))

	client.OnAlert(func(a linkharbor.Alert) { fmt.Println(a.Kind, a.Active) })
	must(client.ListPages(context.Background()))
	must(client.ListPages(context.Background()))
	// Output: daily_low true
}

func ExampleAPIError() {
	client := must(linkharbortest.New().Client())
	err := client.Do(context.Background(), "POST", "/v1/example", linkharbor.Body("image/png", make([]byte, 100_000)), nil)

	var apiErr *linkharbor.APIError
	if errors.Is(err, linkharbor.ErrTooLarge) && errors.As(err, &apiErr) {
		limit, _ := apiErr.MaxBytes()
		fmt.Println(apiErr.Code, limit)
	}
	// Output: request_too_large 65536
}

func ExampleRetryAt() {
	fake := linkharbortest.New()
	fake.Inject(linkharbortest.Fault{Status: 429, Header: http.Header{"Retry-After": {"30"}}})

	_, err := must(fake.Client()).ListPages(context.Background(), linkharbor.NoWait())
	_, known := linkharbor.RetryAt(err)
	fmt.Println(errors.Is(err, linkharbor.ErrRateLimited), known)
	// Output: true true
}

func ExampleWithFreeQuotaOnly() {
	fake := linkharbortest.New()
	fake.SetDailyQuota(linkharbortest.DailyQuota{Limit: 2500, Used: 2400, PaidRequests: 42_000})
	client := must(fake.Client(linkharbor.WithFreeQuotaOnly(25)))
	must(client.ListPages(context.Background()))

	_, err := client.ListPages(context.Background(), linkharbor.Cost(80))
	fmt.Println(err)
	// Output: linkharbor: GET /v1/pages: daily quota exhausted: not sent, as the call could spend credits
}

func ExampleWithHooks() {
	client := must(linkharbortest.New().Client(linkharbor.WithHooks(linkharbor.Hooks{
		WaitStart: func(_ context.Context, w linkharbor.Wait) { fmt.Println("waiting for", w.Cause) },
		Attempt:   func(_ context.Context, a linkharbor.Attempt) { fmt.Println(a.Method, a.StatusCode) },
	})))
	must(client.ListPages(context.Background()))
	// Output:
	// waiting for token
	// GET 200
}

func ExampleWithLogger() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
	fake := linkharbortest.New()
	fake.SetLimit(1)
	must(must(fake.Client(linkharbor.WithLogger(logger))).ListPages(context.Background()))
	// Output: level=INFO msg="linkharbor: alert" kind=minute_low quota.bucket=user quota.remaining=0 quota.limit=1
}

func ExampleFileTokenStore() {
	dir := must(os.MkdirTemp("", "tokens")) // "" would mean the user's cache folder
	defer func() { _ = os.RemoveAll(dir) }()
	fake := linkharbortest.New()

	for range 3 { // three runs of a cron job
		client := must(fake.Client(linkharbor.WithTokenStore(must(linkharbor.FileTokenStore(dir)))))
		must(client.ListPages(context.Background()))
	}
	fmt.Println(fake.Stats().Exchanges, "exchange")
	// Output: 1 exchange
}

func ExampleIngestClient_Send() {
	fake := linkharbortest.New()
	client := must(fake.IngestClient()) // in production: linkharbor.NewIngestClient()

	reply := must(client.Send(context.Background(), linkharbor.Event{
		Name:  "server.offline",
		State: linkharbor.GameServer{Name: "Survival"},
	}))
	fmt.Println(reply.EventType, string(fake.IngestedState()))
	// Output: server.offline {"name":"Survival","online":false,"players_online":0,"type":"game_server"}
}

func ExampleMaxAge() {
	fake := linkharbortest.New()
	client := must(fake.Client())
	for range 1000 {
		must(client.ListPages(context.Background(), linkharbor.MaxAge(time.Minute)))
	}
	fmt.Println(fake.Stats().Calls, "request")
	// Output: 1 request
}

func ExampleGraceful() {
	fake := linkharbortest.New()
	client := must(fake.Client())
	ctx, stop := linkharbor.Graceful(context.Background(), 5*time.Second) // often of signal.NotifyContext
	defer stop()
	fake.Handle("POST /v1/example", func(http.ResponseWriter, *http.Request) { stop() }) // Ctrl-C, in mid-request

	fmt.Println(client.Do(ctx, "POST", "/v1/example", nil, nil))
	fmt.Println(errors.Is(client.Do(ctx, "POST", "/v1/example", nil, nil), linkharbor.ErrNotSent))
	// Output:
	// <nil>
	// true
}

func ExampleClient_Waiting() {
	fake := linkharbortest.New()
	fake.Inject(linkharbortest.Maintenance(time.Hour))
	client := must(fake.Client())

	_, err := client.ListPages(context.Background())
	fmt.Println(errors.Is(err, linkharbor.ErrUnavailable), client.Waiting())
	// Output: true outage
}

func ExampleEventID() {
	fake := linkharbortest.New()
	fake.Inject(linkharbortest.Fault{AfterHandling: true}) // the reply is lost
	client := must(fake.IngestClient(linkharbor.WithRetries(0, 0)))

	event := linkharbor.Event{Name: "player.joined"}
	_, err := client.Send(context.Background(), event)
	if id, ok := linkharbor.EventID(err); ok {
		event.ID = id
		fmt.Println(must(client.Send(context.Background(), event)).Duplicate)
	}
	// Output: true
}

func ExampleAPIError_Body() {
	fake := linkharbortest.New()
	fake.Inject(linkharbortest.Fault{Status: 201, Body: `{"id":"a7"}`})
	err := must(fake.Client()).Do(context.Background(), "POST", "/v1/example", nil, new(struct{ ID int }))

	var apiErr *linkharbor.APIError
	if errors.Is(err, linkharbor.ErrDecode) && errors.As(err, &apiErr) {
		fmt.Printf("created: %s", apiErr.Body())
	}
	// Output: created: {"id":"a7"}
}
