// This file tells what a proxy has said to a request for a tunnel. net/http's own error for a
// refused CONNECT is only the reason phrase, such as "Forbidden".

package roundtrip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// connectError is a proxy's answer to CONNECT, with another status than 200.
type connectError struct {
	// proxy is a host and port. The proxy's whole URL may hold a password.
	proxy string

	status int
}

func (e *connectError) Error() string {
	return fmt.Sprintf("the proxy %s answered CONNECT with %d %s", e.proxy, e.status, http.StatusText(e.status))
}

// isRefusal reports whether the proxy will not open the tunnel, as opposed to cannot just now.
func (e *connectError) isRefusal() bool {
	switch e.status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported, http.StatusNetworkAuthenticationRequired:
		return true
	default:
		return e.status < 500
	}
}

// reportConnectStatus makes transport fail with a connectError where a proxy opens no tunnel.
// A hook that the program has set still runs first.
func reportConnectStatus(transport *http.Transport) {
	programsHook := transport.OnProxyConnectResponse

	transport.OnProxyConnectResponse = func(
		ctx context.Context, proxy *url.URL, req *http.Request, resp *http.Response,
	) error {
		if programsHook != nil {
			if err := programsHook(ctx, proxy, req, resp); err != nil {
				return err
			}
		}

		if resp.StatusCode != http.StatusOK {
			return &connectError{proxy: hostAndPort(proxy), status: resp.StatusCode}
		}
		return nil
	}
}

// nameProxy returns err with the proxy named in it, if the request for target was to go through
// one. err is why there was no connection by way of firstHop.
//
// A transport of the user's cannot be given the hook of reportConnectStatus. For that, the status
// is known only if the proxy used the standard reason phrase.
func nameProxy(err error, firstHop string, target *url.URL) error {
	// The second test is for a transport that sends its requests to another host than the URL's.
	isDirect := strings.EqualFold(firstHop, hostAndPort(target)) || failedOperation(err) == "dial"
	if isDirect || isA[*connectError](err) {
		return err
	}

	status, known := statusWithPhrase(rootCause(err).Error())
	if known {
		return &connectError{proxy: firstHop, status: status}
	}
	return fmt.Errorf("no connection through the proxy %s: %w", firstHop, err)
}

// statusWithPhrase returns the status whose standard reason phrase is phrase.
func statusWithPhrase(phrase string) (status int, known bool) {
	phrase = strings.TrimSpace(phrase)
	if phrase == "" {
		return 0, false
	}

	for status := 300; status < 600; status++ {
		if strings.EqualFold(http.StatusText(status), phrase) {
			return status, true
		}
	}
	return 0, false
}

// isProxyRefusal reports whether err says that a proxy will not carry this client's requests.
func isProxyRefusal(err error) bool {
	var answer *connectError
	if errors.As(err, &answer) {
		return answer.isRefusal()
	}

	if failedOperation(err) != "socks connect" {
		return false
	}

	// net/http exports no type for the refusals of a SOCKS proxy.
	switch rootCause(err).Error() {
	case "no acceptable authentication methods",
		"username/password authentication failed",
		"unknown error connection not allowed by ruleset":
		return true
	default:
		return false
	}
}

// hostAndPort returns the address that net/http connects to for an http or https URL.
func hostAndPort(u *url.URL) string {
	usualPort := "443"
	if u.Scheme == "http" {
		usualPort = "80"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), usualPort))
}
