package roundtrip_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
)

const proxyPassword = "hunter2-hunter2"

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) {
	return f(req)
}

// post sends a POST that must break down. A nil transport stands for the Sender's own pool.
func post(t *testing.T, transport http.RoundTripper) *roundtrip.TransportError {
	t.Helper()

	sender := &roundtrip.Sender{Transport: transport}
	_, transportErr := sender.Send(t.Context(), &roundtrip.Request{
		Method:  http.MethodPost,
		URL:     url.URL{Scheme: "https", Host: "service.test", Path: "/v1/x"},
		Timeout: time.Minute,
	})
	require.NotNil(t, transportErr)
	return transportErr
}

// throughProxy returns a transport whose every connection leads to serve, in memory.
func throughProxy(scheme string, serve func(net.Conn)) *http.Transport {
	proxy := &url.URL{Scheme: scheme, Host: "proxy.test:3128", User: url.UserPassword("me", proxyPassword)}

	return &http.Transport{
		Proxy: http.ProxyURL(proxy),
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			go func() {
				serve(far)
				_ = far.Close()
			}()
			return near, nil
		},
	}
}

// answeringConnect returns a transport whose proxy answers CONNECT with status, such as "403 Forbidden".
func answeringConnect(status string) *http.Transport {
	return throughProxy("http", func(conn net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 "+status+"\r\nContent-Length: 0\r\n\r\n")
	})
}

func setDefaultTransport(t *testing.T, transport http.RoundTripper) {
	before := http.DefaultTransport
	http.DefaultTransport = transport
	t.Cleanup(func() { http.DefaultTransport = before })
}

func assertNamesProxy(t *testing.T, transportErr *roundtrip.TransportError, lasting bool) {
	t.Helper()

	assert.True(t, transportErr.NeverLeft)
	assert.Equal(t, lasting, transportErr.Lasting, transportErr.Err)
	assert.Contains(t, transportErr.Err.Error(), "the proxy proxy.test:3128")
	assert.NotContains(t, transportErr.Err.Error(), proxyPassword)
}

func TestAProxyThatOpensNoTunnel(t *testing.T) {
	for status, lasting := range map[string]bool{
		"302 Found":                         true,
		"403 Forbidden":                     true,
		"405 Method Not Allowed":            true,
		"407 Proxy Authentication Required": true,
		"501 Not Implemented":               true,
		"408 Request Timeout":               false,
		"429 Too Many Requests":             false,
		"500 Internal Server Error":         false,
		"502 Bad Gateway":                   false,
		"503 Service Unavailable":           false,
		"504 Gateway Timeout":               false,
	} {
		t.Run(status, func(t *testing.T) {
			users := answeringConnect(status)
			wrapped := transportFunc((&http.Client{Transport: users}).Do)
			setDefaultTransport(t, answeringConnect(status))

			for _, transport := range []http.RoundTripper{nil, users, wrapped, roundtrip.Shared{}} {
				transportErr := post(t, transport)
				assertNamesProxy(t, transportErr, lasting)
				assert.Contains(t, transportErr.Err.Error(), status)
			}
			assert.Nil(t, users.OnProxyConnectResponse, "the user's transport is not changed")
		})
	}
}

func TestAProxyWithAPhraseOfItsOwn(t *testing.T) {
	transport := answeringConnect("407 Who Are You")
	setDefaultTransport(t, transport)

	assertNamesProxy(t, post(t, nil), true)

	// Through the user's transport the status is lost, and this might be an outage.
	assertNamesProxy(t, post(t, transport), false)
}

func TestTheProgramsOwnProxyHookStillRuns(t *testing.T) {
	transport := answeringConnect("403 Forbidden")
	transport.OnProxyConnectResponse = func(context.Context, *url.URL, *http.Request, *http.Response) error {
		return errors.ErrUnsupported
	}
	setDefaultTransport(t, transport)

	assert.ErrorIs(t, post(t, nil).Err, errors.ErrUnsupported)
}

func TestASOCKSProxyThatOpensNoTunnel(t *testing.T) {
	// These are the proxy's answers in turn, from RFC 1928 and RFC 1929.
	for name, c := range map[string]struct {
		answers []string
		lasting bool
	}{
		"no acceptable method": {[]string{"\x05\xff"}, true},
		"a wrong password":     {[]string{"\x05\x02", "\x01\x01"}, true},
		"not allowed":          {[]string{"\x05\x00", "\x05\x02\x00\x01"}, true},
		"host unreachable":     {[]string{"\x05\x00", "\x05\x04\x00\x01"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			transport := throughProxy("socks5", func(conn net.Conn) {
				for _, answer := range c.answers {
					_, _ = conn.Read(make([]byte, 512))
					_, _ = io.WriteString(conn, answer)
				}
			})
			assertNamesProxy(t, post(t, transport), c.lasting)
		})
	}
}

func TestNoProxyIsBlamedWhereThereIsNone(t *testing.T) {
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("Forbidden")
	}}

	transportErr := post(t, transport)

	assert.False(t, transportErr.Lasting)
	assert.NotContains(t, transportErr.Err.Error(), "proxy")
}

func TestAURLErrorWithoutACause(t *testing.T) {
	transportErr := post(t, transportFunc(func(*http.Request) (*http.Response, error) {
		return nil, &url.Error{Op: "Post", URL: "https://service.test/v1/x?q=private"}
	}))

	assert.False(t, transportErr.NeverLeft)
	assert.NotContains(t, transportErr.Err.Error(), "private")
}
