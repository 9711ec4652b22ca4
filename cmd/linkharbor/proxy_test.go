package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

// serveProxy runs "linkharbor proxy" until the test ends, and points the environment at it.
func serveProxy(t *testing.T, flags ...string) {
	if testing.Short() {
		t.Skip("the proxy takes a second to stop")
	}

	printed, out := io.Pipe()
	code := make(chan int, 1)
	go func() {
		code <- run(t.Context(), append([]string{"proxy"}, flags...), streams{out: out, err: io.Discard})
		_ = out.Close()
	}()

	t.Setenv("LH_BASE_URL", readProxyURL(t, printed))
	t.Cleanup(func() { assert.Equal(t, exitOK, <-code) })
}

func readProxyURL(t *testing.T, stdout io.Reader) string {
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	require.Regexp(t, `^export LH_BASE_URL=http://127\.0\.0\.1:\d+\n$`, line)

	return strings.TrimSpace(strings.TrimPrefix(line, "export LH_BASE_URL="))
}

// pinMinuteForProxy sets the server's clock so that its minute will not end during the test.
func pinMinuteForProxy(server *linkharbortest.Server) {
	server.SetClockSkew(time.Until(time.Now().Truncate(time.Minute).Add(10 * time.Second)))
}

func TestProxyUsage(t *testing.T) {
	server := account(t, nil)
	assert.Contains(t, command(t, "", "proxy", "--help").out, "-allow-unencrypted")

	for args, want := range map[string]string{
		"-addr 0.0.0.0:0":       "-allow-unencrypted",
		"-addr 8080":            "a host and a port",
		"-addr 127.0.0.1:99999": "a host and a port",
		"-reserve 10":           "-reserve must be a share",
		"-max-wait -1s":         "negative",
		"-timeout 0":            "above 0",
		"-keys=":                "name is empty",
		"now":                   "only flags",
	} {
		got := command(t, "", strings.Fields("proxy "+args)...)
		assert.Equal(t, runResult{exitUsage, "", got.err}, got, args)
		assert.Contains(t, got.err, want)
	}

	t.Setenv("LH_KEY_SECRET", "")
	assert.Equal(t, runResult{exitUsage, "", "linkharbor: LH_KEY_SECRET is empty\n"}, command(t, "", "proxy"))
	assert.Empty(t, server.Requests())
}

func TestProxyTakesAnyAddressOnceItMayBeUnencrypted(t *testing.T) {
	flags, err := parseProxyFlags([]string{"-addr", " 0.0.0.0:8080", "-allow-unencrypted"}, streams{})
	require.NoError(t, err)
	assert.Equal(t, "0.0.0.0:8080", flags.address)

	assert.Equal(t, "127.0.0.1:8080", reachableAt(&net.TCPAddr{IP: net.IPv6zero, Port: 8080}).String())
}

func TestProxyRefusesToCallItself(t *testing.T) {
	account(t, nil)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	t.Setenv("LH_BASE_URL", "http://"+free.Addr().String())

	got := command(t, "", "proxy", "-addr", free.Addr().String())

	assert.Equal(t, runResult{exitUsage, "", got.err}, got)
	assert.Contains(t, got.err, "unset LH_BASE_URL")
}

func TestProxyKeepsItsReserveAndItsLongestWait(t *testing.T) {
	server := account(t, nil)
	pinMinuteForProxy(server)
	server.Spend(400)
	serveProxy(t, "-reserve", "0.5", "-max-wait", "0")
	caller := newProxyCaller(t, os.Getenv("LH_BASE_URL"))

	assert.Equal(t, "200", caller.send("GET", "/v1/pages"))
	assert.Equal(t, "429 rate_limited", caller.send("GET", "/v1/pages"))
	assert.Equal(t, 1, server.Stats().Calls)
}

func TestProxyGivesTheServiceItsTimeout(t *testing.T) {
	server := account(t, nil)
	server.Handle("POST /v1/slow", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(20 * time.Second): // This is within the default.
		case <-r.Context().Done():
		}
	})
	serveProxy(t, "-timeout", "1s")

	assert.Equal(t, "520 outcome_unknown", newProxyCaller(t, os.Getenv("LH_BASE_URL")).send("POST", "/v1/slow"))
}

func TestProxyServesTheKeysInAFileAndNoOther(t *testing.T) {
	server := account(t, nil)
	server.AddKey("reader", "first:secret")
	server.AddKey("writer", "second-secret")

	serveProxy(t, "-keys", keysFile(t, "\ufeff# The site\r\n reader : first:secret \r\n\r\nwriter:second-secret"))
	baseURL := os.Getenv("LH_BASE_URL")

	assert.Equal(t, "200", newProxyCallerWith(t, baseURL, "reader", "first:secret").send("GET", "/v1/pages"))
	assert.Equal(t, "200", newProxyCallerWith(t, baseURL, "writer", "second-secret").send("GET", "/v1/pages"))
	assert.Equal(t, "401 unauthorized", newProxyCaller(t, baseURL).send("GET", "/v1/pages"), "the key in the environment")
	assert.Equal(t, linkharbortest.Stats{Exchanges: 2, Calls: 2}, server.Stats())
}

func TestProxyRefusesABadLineOfKeysByItsNumber(t *testing.T) {
	server := account(t, nil)

	var tooMany strings.Builder
	for i := range maxKeys + 1 {
		fmt.Fprintf(&tooMany, "id-%d:hunter2\n", i)
	}

	for text, want := range map[string]string{
		"a:b\n\nhunter2\n":         "line 3 has no colon",
		"a:b\n:hunter2":            "the id of line 2 is empty",
		"hunter2:":                 "the secret of line 1 is empty",
		`a:"hunter2"`:              "the secret of line 1 is inside quotes",
		`"a:hunter2"`:              "line 1 is inside quotes",
		"a:hunter2 # the site":     "line 1 has more than id:secret",
		"a:hunter2\rb:hunter2":     "line 1 holds a line break",
		"a:hunter2\n#\na:hunter2b": "line 3 repeats the id",
		"a:b\nc:hunter2\xe9":       "line 2 is not UTF-8",
		"\xff\xfea\x00:\x00b\x00":  "UTF-16",
		"# hunter2\n":              "no key",
		tooMany.String():           "line 101: the proxy takes 100 keys at most",
	} {
		got := command(t, "", "proxy", "-keys", keysFile(t, text))

		assert.Equal(t, runResult{exitUsage, "", got.err}, got)
		assert.Contains(t, got.err, want)
		assert.NotContains(t, got.err, "hunter2")
	}

	inPlaceOfAFile := command(t, "", "proxy", "-keys", "id:hunter2")
	assert.Contains(t, inPlaceOfAFile.err, "the file cannot be read")
	assert.NotContains(t, inPlaceOfAFile.err, "hunter2")
	assert.Empty(t, server.Requests())
}

func keysFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "keys")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func TestProxyWithAWrongSecretIsNotHealthy(t *testing.T) {
	account(t, nil)
	t.Setenv("LH_KEY_SECRET", "wrong-secret")
	serveProxy(t)

	assert.Equal(t, "503", newProxyCaller(t, os.Getenv("LH_BASE_URL")).send("GET", "/-/health"))
}

func TestBulkThroughTheProxyDoublesNothing(t *testing.T) {
	var rows []string
	for i := range 40 {
		rows = append(rows, post(fmt.Sprint("row-", i)))
	}
	file := newBatchFile(t, rows...)
	file.server.Inject(
		linkharbortest.Fault{Method: "POST", After: 10, Status: 502, AfterHandling: true},
		linkharbortest.Fault{Method: "POST", After: 20, Status: 401},
	)
	serveProxy(t)

	for range 2 {
		got := file.run()

		assert.Equal(t, exitUnknown, got.code)
		assert.Equal(t, strings.Repeat("done ", 10)+"unknown"+strings.Repeat(" done", 29), outcomesIn(t, got.out))
		assert.Len(t, file.things.Items(), 40)
	}
}

// proxyCaller is a program that has a token of the proxy, and repeats nothing.
type proxyCaller struct {
	t       *testing.T
	baseURL string
	token   string
}

type proxyReply struct {
	status int
	Token  string `json:"token"`
	Code   string `json:"error"`
	Health struct {
		Queued int `json:"queued"`
	} `json:"health"`
}

func newProxyCaller(t *testing.T, baseURL string) proxyCaller {
	return newProxyCallerWith(t, baseURL, linkharbortest.KeyID, linkharbortest.KeySecret)
}

func newProxyCallerWith(t *testing.T, baseURL, keyID, keySecret string) proxyCaller {
	key := fmt.Sprintf(`{"key_id":%q,"key_secret":%q}`, keyID, keySecret)

	caller := proxyCaller{t: t, baseURL: baseURL}
	caller.token = caller.fetch("POST", "/v1/token", key).Token
	return caller
}

// send returns the status of the answer, and its error code if it has one.
func (c proxyCaller) send(method, path string) string {
	got := c.fetch(method, path, "")
	return strings.TrimSpace(fmt.Sprint(got.status, " ", got.Code))
}

// fetch may run on any goroutine.
func (c proxyCaller) fetch(method, path, body string) proxyReply {
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.baseURL+path, strings.NewReader(body))
	if !assert.NoError(c.t, err) {
		return proxyReply{}
	}
	req.Header.Set("Authorization", "Bearer "+c.token)

	resp, err := http.DefaultClient.Do(req)
	if !assert.NoError(c.t, err) {
		return proxyReply{}
	}

	got := proxyReply{status: resp.StatusCode}
	assert.NoError(c.t, json.NewDecoder(resp.Body).Decode(&got))
	assert.NoError(c.t, resp.Body.Close())
	return got
}
