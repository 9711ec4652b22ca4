package integration_test

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
)

// clientOf returns a client with a fixed key for a server on loopback.
func clientOf(t *testing.T, web *httptest.Server, opts ...lh.Option) *lh.Client {
	t.Helper()
	t.Cleanup(web.Close)
	client, err := lh.NewClient(append([]lh.Option{
		lh.WithBaseURL(web.URL), lh.WithBearerToken("fixed-key"), lh.WithHTTPClient(web.Client()), lh.WithRetries(5, time.Millisecond),
	}, opts...)...)
	require.NoError(t, err)
	return client
}

func eachBody(t *testing.T, test func(t *testing.T, body lh.RawBody)) {
	t.Run("with a body", func(t *testing.T) { test(t, lh.Body("text/plain", []byte("body"))) })
	t.Run("without one", func(t *testing.T) { test(t, lh.Body("text/plain", nil)) })
}

func TestAWriteOnAConnectionThatDropsIsSentOnce(t *testing.T) {
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key", "X-Other"} {
		t.Run(name, func(t *testing.T) {
			eachBody(t, func(t *testing.T, body lh.RawBody) {
				var applied atomic.Int32
				client := clientOf(t, httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPost {
						assert.Equal(t, "k", r.Header.Get(name))
						assert.Len(t, r.Header["Content-Length"], 1)
						assert.Empty(t, r.TransferEncoding)
						applied.Add(1)
						panic(http.ErrAbortHandler)
					}
				})))
				require.NoError(t, client.Do(t.Context(), "GET", "/v1/x", nil, nil))
				require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/x", body, nil, lh.Header(name, "k")), lh.ErrOutcomeUnknown)
				assert.EqualValues(t, 1, applied.Load())
			})
		})
	}
}

// HTTP/2's frame types and error codes, from RFC 9113.
const (
	frameHeaders, frameReset, frameSettings, frameGoAway = 1, 3, 4, 7
	codeProtocol, codeRefused                            = 1, 7
)

func frame(kind, flags byte, stream uint32, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream), payload...)
}

// startFrames serves HTTP/2 by hand. The first request gets answer, and the rest 204.
func startFrames(answer func(stream uint32) []byte) (*httptest.Server, *atomic.Int32) {
	const prefaceSize, endStreamAndHeaders, status204 = 24, 5, 0x89
	requests := new(atomic.Int32)
	web := httptest.NewUnstartedServer(nil)
	web.EnableHTTP2 = true
	web.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		head, reply, skip := make([]byte, 9), frame(frameSettings, 0, 0), int64(prefaceSize)
		for {
			_, writeErr := conn.Write(reply)
			_, skipErr := io.CopyN(io.Discard, conn, skip)
			if _, err := io.ReadFull(conn, head); errors.Join(writeErr, skipErr, err) != nil {
				return
			}
			reply, skip = nil, int64(binary.BigEndian.Uint32(head)>>8)
			if stream := binary.BigEndian.Uint32(head[5:]); head[3] == frameHeaders {
				if reply = frame(frameHeaders, endStreamAndHeaders, stream, status204); requests.Add(1) == 1 {
					reply = answer(stream)
				}
			}
		}
	}}
	web.StartTLS()
	return web, requests
}

func TestHTTP2RepeatsOnlyAWriteThatWasTurnedAway(t *testing.T) {
	for name, c := range map[string]struct {
		answer   func(stream uint32) []byte
		requests int
	}{
		"PROTOCOL_ERROR":  {func(s uint32) []byte { return frame(frameReset, 0, s, 0, 0, 0, codeProtocol) }, 1},
		"REFUSED_STREAM":  {func(s uint32) []byte { return frame(frameReset, 0, s, 0, 0, 0, codeRefused) }, 2},
		"GOAWAY":          {func(uint32) []byte { return frame(frameGoAway, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0) }, 2},
		"GOAWAY in error": {func(uint32) []byte { return frame(frameGoAway, 0, 0, 0, 0, 0, 0, 0, 0, 0, codeProtocol) }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			send := func(t *testing.T, method string, body lh.RawBody, want int) error {
				web, requests := startFrames(c.answer)
				defer web.CloseClientConnections()
				var resp lh.Response
				err := clientOf(t, web).Do(t.Context(), method, "/v1/x", body, nil, lh.Capture(&resp))
				assert.Equal(t, []int{want, want}, []int{int(requests.Load()), resp.Attempts}, method)
				return err
			}
			eachBody(t, func(t *testing.T, body lh.RawBody) {
				if err := send(t, "POST", body, c.requests); c.requests == 1 {
					require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
				} else {
					require.NoError(t, err)
				}
				assert.NoError(t, send(t, "GET", body, 2))
			})
		})
	}
}

// breakable is a connection whose next write, once broken is set, sends nothing.
type breakable struct {
	net.Conn
	broken *atomic.Bool
}

func (c breakable) Write(p []byte) (int, error) {
	if c.broken.Swap(false) {
		return 0, io.ErrClosedPipe
	}
	return c.Conn.Write(p)
}

func TestAWriteOfWhichNothingWasWrittenIsRepeated(t *testing.T) {
	eachBody(t, func(t *testing.T, body lh.RawBody) {
		var broken atomic.Bool
		var applied atomic.Int32
		web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { applied.Add(1) }))
		web.Client().Transport.(*http.Transport).DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return breakable{conn, &broken}, err
		}
		client := clientOf(t, web, lh.WithRetries(0, 0))
		for range 2 {
			require.NoError(t, client.Do(t.Context(), "POST", "/v1/x", body, nil))
			broken.Store(true)
		}
		assert.EqualValues(t, 2, applied.Load())
	})
}

func TestEveryRequestOnAStaleConnectionIsAnAttempt(t *testing.T) {
	const pool = 16
	var filling sync.WaitGroup
	var stale sync.Map
	var requests atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/fill" {
			stale.Store(r.RemoteAddr, true)
			filling.Done()
			filling.Wait()
			return
		}
		requests.Add(1)
		if _, dropped := stale.Load(r.RemoteAddr); dropped {
			panic(http.ErrAbortHandler)
		}
	}))
	web.Client().Transport.(*http.Transport).MaxIdleConnsPerHost = pool
	var fillers sync.WaitGroup
	filling.Add(pool)
	for range pool {
		fillers.Go(func() {
			if resp, err := web.Client().Get(web.URL + "/v1/fill"); assert.NoError(t, err) {
				assert.NoError(t, resp.Body.Close())
			}
		})
	}
	fillers.Wait()
	var resp lh.Response
	require.NoError(t, clientOf(t, web).Do(t.Context(), "GET", "/v1/x", nil, nil, lh.Capture(&resp)))
	assert.Greater(t, resp.Attempts, 6, "they cost no retry")
	assert.EqualValues(t, requests.Load(), resp.Attempts)
}
