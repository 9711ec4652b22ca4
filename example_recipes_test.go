package linkharbor_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// A handler shares its client with a bulk job, and still answers in time.
func Example_webHandler() {
	fake := linkharbortest.New()
	client := must(fake.Client(linkharbor.WithReserve(0.1)))

	handler := func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		pages, err := client.ListPages(ctx, linkharbor.Urgent())
		if at, ok := linkharbor.RetryAt(err); ok {
			w.Header().Set("Retry-After", at.UTC().Format(http.TimeFormat))
		}
		if err != nil {
			http.Error(w, "try again later", http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(pages.Items)
	}

	fake.Inject(linkharbortest.Fault{Status: 429, Header: http.Header{"Retry-After": {"30"}}})
	reply := httptest.NewRecorder()
	handler(reply, httptest.NewRequest("GET", "/", nil))
	fmt.Println(reply.Code, reply.Header().Get("Retry-After") != "")
	// Output: 503 true
}

// A key is replaced while the client runs.
func Example_rotateKey() {
	type key struct{ id, secret string }
	var current atomic.Pointer[key]
	current.Store(&key{linkharbortest.KeyID, linkharbortest.KeySecret})

	fake := linkharbortest.New()
	client := must(fake.Client(linkharbor.WithCredentials(func(context.Context) (id, secret string, err error) {
		k := current.Load()
		return k.id, k.secret, nil
	})))
	must(client.ListPages(context.Background()))

	fake.AddKey("new-id", "new-secret")
	current.Store(&key{"new-id", "new-secret"})
	fake.RevokeKey(linkharbortest.KeyID)
	_, err := client.ListPages(context.Background())
	fmt.Println(err)
	// Output: <nil>
}

// A file goes up as multipart form data.
func Example_upload() {
	fake := linkharbortest.New()
	fake.Handle("POST /v1/example", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) })
	client, ctx, image := must(fake.Client()), context.Background(), []byte("\x89PNG")

	var form bytes.Buffer
	writer := multipart.NewWriter(&form)
	must(must(writer.CreateFormFile("file", "logo.png")).Write(image))
	if err := writer.Close(); err != nil {
		log.Fatal(err)
	}
	err := client.Do(ctx, "POST", "/v1/example", linkharbor.Body(writer.FormDataContentType(), form.Bytes()), nil,
		linkharbor.AttemptTimeout(5*time.Minute))
	fmt.Println(err)
	// Output: <nil>
}
