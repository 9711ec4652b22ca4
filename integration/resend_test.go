package integration_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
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
	codeNone, codeProtocol, codeRefused                  = 0, 1, 7
)

func frame(kind, flags byte, stream uint32, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream), payload...)
}

// frameAnswer gives the frames that answer a request, and whether to close the connection then.
type frameAnswer func(stream uint32) (frames []byte, hangUp bool)

func reset(code byte) frameAnswer {
	return func(stream uint32) ([]byte, bool) {
		return frame(frameReset, 0, stream, 0, 0, 0, code), false
	}
}

// goAwayBefore answers with a GOAWAY that leaves the request's stream out.
func goAwayBefore(code byte) frameAnswer {
	return func(uint32) ([]byte, bool) {
		return frame(frameGoAway, 0, 0, 0, 0, 0, 0, 0, 0, 0, code), false
	}
}

// goAwayAfter answers with a GOAWAY whose last stream is the request's, and hangs up.
func goAwayAfter(code byte, debug string) frameAnswer {
	return func(stream uint32) ([]byte, bool) {
		payload := append([]byte{0, 0, 0, byte(stream), 0, 0, 0, code}, debug...)
		return frame(frameGoAway, 0, 0, payload...), true
	}
}

// startFrames serves HTTP/2 by hand. The first request gets first, and the rest 204.
func startFrames(first frameAnswer) (*httptest.Server, *atomic.Int32) {
	const prefaceSize, endStreamAndHeaders, status204 = 24, 5, 0x89

	requests := new(atomic.Int32)
	answer := func(stream uint32) ([]byte, bool) {
		if requests.Add(1) == 1 {
			return first(stream)
		}
		return frame(frameHeaders, endStreamAndHeaders, stream, status204), false
	}

	// An error in writing or skipping shows when the next frame is read.
	serve := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = conn.Write(frame(frameSettings, 0, 0))
		_, _ = io.CopyN(io.Discard, conn, prefaceSize)

		head := make([]byte, 9)
		for {
			if _, err := io.ReadFull(conn, head); err != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
			if head[3] != frameHeaders {
				continue
			}

			frames, hangUp := answer(binary.BigEndian.Uint32(head[5:]))
			_, _ = conn.Write(frames)
			if hangUp {
				// Closing with data unread would reset the connection, and could lose the frames.
				_ = conn.CloseWrite()
			}
		}
	}

	web := httptest.NewUnstartedServer(nil)
	web.EnableHTTP2 = true
	web.Config.ErrorLog = log.New(io.Discard, "", 0)
	web.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": serve}
	web.StartTLS()
	return web, requests
}

func TestHTTP2RepeatsOnlyAWriteThatWasTurnedAway(t *testing.T) {
	const quoted = "http2: Transport received Server's graceful shutdown GOAWAY; REFUSED_STREAM"

	for name, c := range map[string]struct {
		answer frameAnswer

		// These are how many times a POST is sent, with a body and without one.
		withBody, empty int
	}{
		"PROTOCOL_ERROR": {reset(codeProtocol), 1, 1},
		"REFUSED_STREAM": {reset(codeRefused), 2, 2},

		// For an empty request, net/http does not tell this from a PROTOCOL_ERROR.
		"GOAWAY":          {goAwayBefore(codeNone), 2, 1},
		"GOAWAY in error": {goAwayBefore(codeProtocol), 2, 2},

		"GOAWAY that includes the stream":    {goAwayAfter(codeNone, ""), 1, 1},
		"the same, with code REFUSED_STREAM": {goAwayAfter(codeRefused, ""), 1, 1},
		"the same, with a misleading text":   {goAwayAfter(codeNone, quoted), 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			send := func(method, body string, wantRequests int) {
				web, requests := startFrames(c.answer)
				defer web.CloseClientConnections()

				var resp lh.Response
				in := lh.Body("text/plain", []byte(body))
				err := clientOf(t, web).Do(t.Context(), method, "/v1/x", in, nil, lh.Capture(&resp))

				assert.EqualValues(t, wantRequests, requests.Load(), "%s %q", method, body)
				assert.Equal(t, wantRequests, resp.Attempts, "%s %q", method, body)
				if wantRequests == 1 {
					require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
				} else {
					require.NoError(t, err)
				}
			}

			send("POST", "body", c.withBody)
			send("POST", "", c.empty)
			send("GET", "body", 2)
			send("GET", "", 2)
		})
	}
}

func TestAWriteThatExpects100ContinueIsSentOnce(t *testing.T) {
	for name, h2 := range map[string]bool{"HTTP 1.1": false, "HTTP 2": true} {
		t.Run(name, func(t *testing.T) {
			eachBody(t, func(t *testing.T, body lh.RawBody) {
				// The server acts on the headers alone, and never asks for the body.
				var applied atomic.Int32
				web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					applied.Add(1)

					// Without this, an HTTP/1.1 server would wait for the body before it hangs up.
					assert.NoError(t, http.NewResponseController(w).SetReadDeadline(time.Now()))
					panic(http.ErrAbortHandler)
				}))
				web.EnableHTTP2 = h2
				web.StartTLS()
				web.Client().Transport.(*http.Transport).ExpectContinueTimeout = time.Minute

				err := clientOf(t, web).Do(t.Context(), "POST", "/v1/x", body, nil, lh.Header("Expect", "100-continue"))

				require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
				assert.EqualValues(t, 1, applied.Load())
			})
		})
	}
}

// retryingClient returns an http.Client that sends through transport, and retries by itself.
func retryingClient(transport http.RoundTripper) *http.Client {
	retrying := retryablehttp.NewClient()
	retrying.HTTPClient = &http.Client{Transport: transport}
	retrying.Logger = nil
	retrying.RetryMax = 1
	retrying.RetryWaitMin = time.Millisecond
	retrying.RetryWaitMax = time.Millisecond
	return retrying.StandardClient()
}

func TestATransportThatRetriesDoesNotResendADroppedWrite(t *testing.T) {
	eachBody(t, func(t *testing.T, body lh.RawBody) {
		var applied atomic.Int32
		web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			applied.Add(1)
			panic(http.ErrAbortHandler)
		}))
		client := clientOf(t, web, lh.WithHTTPClient(retryingClient(web.Client().Transport)))

		require.ErrorIs(t, client.Do(t.Context(), "POST", "/v1/x", body, nil), lh.ErrOutcomeUnknown)
		assert.EqualValues(t, 1, applied.Load())
	})
}

func TestABadCertificateOnASecondTryDoesNotHideTheFirst(t *testing.T) {
	web, requests := startFrames(reset(codeProtocol))
	defer web.CloseClientConnections()

	// net/http resends the empty POST on a new connection, whose certificate is refused.
	var handshakes atomic.Int32
	web.Client().Transport.(*http.Transport).TLSClientConfig.VerifyConnection = func(tls.ConnectionState) error {
		if handshakes.Add(1) > 1 {
			return x509.UnknownAuthorityError{}
		}
		return nil
	}

	err := clientOf(t, web).Do(t.Context(), "POST", "/v1/x", nil, nil)

	require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
	assert.EqualValues(t, 1, requests.Load())
}

// closeWatched is a connection that tells when it has been closed.
type closeWatched struct {
	net.Conn
	closed func()
}

func (c closeWatched) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

func TestAWriteIsRepeatedIfTheServerHadJustClosedTheIdleConnection(t *testing.T) {
	eachBody(t, func(t *testing.T, body lh.RawBody) {
		var applied atomic.Int32
		web := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { applied.Add(1) }))

		closed := make(chan struct{}, 100)
		web.Client().Transport.(*http.Transport).DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return closeWatched{conn, sync.OnceFunc(func() { closed <- struct{}{} })}, err
		}

		// The server closes each kept connection just after net/http has picked it.
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if info.Reused {
				web.CloseClientConnections()
				<-closed
			}
		}})

		// net/http's goroutines race here, and give one of several errors.
		const calls = 30
		client := clientOf(t, web)
		for range calls {
			require.NoError(t, client.Do(ctx, "POST", "/v1/x", body, nil))
		}
		assert.EqualValues(t, calls, applied.Load())
	})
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
