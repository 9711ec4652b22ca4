package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func TestAPI(t *testing.T) {
	t.Run("a loop makes one exchange", func(t *testing.T) {
		server := account(t, nil)
		for range 100 {
			require.Equal(t, runResult{out: `{"items":[{"id":"1","slug":"","title":"Private title"}]}` + "\n"}, command(t, "", "api", "/v1/pages"))
		}
		assert.Equal(t, fake.Stats{Exchanges: 1, Calls: 100}, server.Stats())
	})
	t.Run("takes a body in three ways", func(t *testing.T) {
		server, file := account(t, nil), filepath.Join(t.TempDir(), "body.json")
		const body = `{"n":9007199254740993}`
		require.NoError(t, os.WriteFile(file, []byte("\ufeff"+body+"\r\n"), 0o600))
		for _, c := range [][]string{{"POST", "-d", body, "/v1/echo"}, {"PUT", "/v1/echo", "-X", "put", "-d", "@" + file}, {"POST", "-d", "@-", "v1/echo"}} {
			assert.Equal(t, runResult{out: body + "\n"}, command(t, body, append([]string{"api"}, c[1:]...)...))
			assert.Equal(t, c[0], server.Requests()[len(server.Requests())-1].Method)
		}
	})
	t.Run("-v tells of attempts and waits", func(t *testing.T) {
		account(t, nil).Inject(fake.Fault{Status: 503})
		got := command(t, "", "api", "-v", "/v1/pages?q=private-query")
		assert.Regexp(t, `(?s)token exchange: ok.*attempt 1: GET \S+/v1/pages: 503.*waiting \S+: backoff.*attempt 2: .*: 200, .* 599 of 600`, got.err)
	})
	for code, fault := range map[int]fake.Fault{
		exitFailed:  {Status: 404},
		exitKey:     {Path: "/v1/token", Status: 401},
		exitLater:   {Status: 429, Header: http.Header{"Retry-After": {"7200"}}},
		exitUnknown: fake.GatewayPage(502),
	} {
		t.Run(fmt.Sprint("exit code ", code), func(t *testing.T) {
			account(t, nil).Inject(fault)
			got := command(t, "", "api", "-X", "POST", "/v1/echo")
			assert.Equal(t, runResult{code, "", got.err}, got)
			assert.Contains(t, got.err, strconv.Itoa(fault.Status))
		})
	}
}

// fullDisk is an output that takes nothing.
type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) {
	return 0, syscall.ENOSPC
}

func inUTF16(text string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = append(encoded, byte(unit), byte(unit>>8))
	}
	return string(encoded)
}

func lastRequest(server *fake.Server) fake.Request {
	requests := server.Requests()
	return requests[len(requests)-1]
}

func TestAPISendsHeaders(t *testing.T) {
	server := account(t, nil)

	got := command(t, "", "api", "-d", "{}", "/v1/echo",
		"-H", " accept-language : de ", "-H", "Accept-Language:en", "-H", "X-At: 12:30",
		"-H", "Content-Type: application/merge-patch+json")

	require.Equal(t, runResult{out: "{}\n"}, got)
	header := lastRequest(server).Header
	assert.Equal(t, []string{"de, en"}, header["Accept-Language"])
	assert.Equal(t, []string{"12:30"}, header["X-At"])
	assert.Equal(t, []string{"application/merge-patch+json"}, header["Content-Type"])
}

func TestAPIRefusesBadInputUnsent(t *testing.T) {
	server := account(t, nil)

	for _, c := range []struct {
		args        []string
		stdin, want string
	}{
		{args: []string{"-H", "Bearer token-1", "/v1/echo"}, want: "colon"},
		{args: []string{"-H", "Authorization: Bearer token-1", "/v1/echo"}, want: "set by the client"},
		{args: []string{"-H", "X-A: b\r\nX-C: d", "/v1/echo"}, want: "control character"},
		{args: []string{"-H", ": b", "/v1/echo"}, want: "needs a name"},
		{args: []string{"-d", "\"caf\xe9\"", "/v1/echo"}, want: "not UTF-8"},
		{args: []string{"-d", "@-", "/v1/echo"}, stdin: "{\n\"title\":\"caf\xe9\"}", want: "line 2 is not UTF-8"},
		{args: []string{"-d", "@-", "/v1/echo"}, stdin: inUTF16("\ufeff{}"), want: "UTF-16"},
		{args: []string{"-d", "@-", "/v1/echo"}, stdin: inUTF16("{}"), want: "UTF-16"},
		{args: []string{"-d", "@-", "/v1/echo"}, stdin: strings.Repeat(" ", 32<<20+1), want: "over 32 MiB"},
		{args: []string{"C:/Program Files/Git/v1/pages"}, want: `as in "v1/pages"`},
		{args: []string{`d:\msys64\v1\example\7?q=private-query`}, want: `as in "v1/example/7"`},
	} {
		got := command(t, c.stdin, append([]string{"api"}, c.args...)...)

		assert.Equal(t, exitUsage, got.code, c.args)
		assert.Contains(t, got.err, c.want)
	}
	assert.Empty(t, server.Requests())
}

func TestAPIWorksWithoutACacheFolder(t *testing.T) {
	notAFolder := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(notAFolder, nil, 0o600))

	for _, home := range []string{"", notAFolder} {
		account(t, nil)
		for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData"} {
			t.Setenv(name, home)
		}

		assert.Equal(t, runResult{out: "{}\n"}, command(t, "", "api", "-d", "{}", "/v1/echo"))
	}
}

func TestAPIStopsWaitingForStdin(t *testing.T) {
	server := account(t, nil)

	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancelCause(t.Context())
		stdin, typist := io.Pipe()
		code := make(chan int)
		go func() {
			code <- run(ctx, []string{"api", "-d", "@-", "/v1/echo"}, streams{stdin, io.Discard, io.Discard})
		}()

		synctest.Wait()
		interrupt(signalled{signal: syscall.SIGINT})

		assert.Equal(t, 130, <-code)
		require.NoError(t, typist.Close())
	})
	assert.Empty(t, server.Requests())
}

func TestAPIWithAFullStdout(t *testing.T) {
	account(t, nil)

	for args, want := range map[string]runResult{
		"-d {} /v1/echo":        {code: exitUnknown, err: "the write landed"},
		"-X put -d {} /v1/echo": {code: exitUnknown, err: "the write landed"},
		"-X DELETE /v1/echo":    {code: exitOK},
		"-X get /v1/pages":      {code: exitFailed, err: "no space left"},
	} {
		var stderr strings.Builder
		code := run(t.Context(), strings.Fields("api "+args), streams{out: fullDisk{}, err: &stderr})

		assert.Equal(t, want.code, code, args)
		assert.Contains(t, stderr.String(), want.err)
	}
}

// The command's client cannot reach a fake in memory, which virtual time needs. So this test
// makes the call itself, and asks for the exit code of its error.
func TestTheExitCodeFollowsHowACallEnded(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		fault  fake.Fault
		want   int
	}{
		"a GET gets 500":        {http.MethodGet, fake.Fault{Status: 500}, exitLater},
		"a GET gets 502":        {http.MethodGet, fake.GatewayPage(502), exitLater},
		"a GET gets 408":        {http.MethodGet, fake.Fault{Status: 408}, exitLater},
		"a GET is dropped":      {http.MethodGet, fake.Fault{}, exitLater},
		"a GET hangs":           {http.MethodGet, fake.Fault{Hang: true}, exitLater},
		"a GET gets a bare 429": {http.MethodGet, fake.Fault{Status: 429}, exitLater},
		"a GET gets 501":        {http.MethodGet, fake.Fault{Status: 501}, exitFailed},
		"the exchange gets 500": {http.MethodPost, fake.Fault{Path: "/v1/token", Status: 500}, exitLater},
		"the exchange gets 301": {http.MethodGet, fake.Fault{Path: "/v1/token", Status: 301}, exitFailed},
		"a POST is refused":     {http.MethodPost, fake.Fault{Refuse: true}, exitLater},
		"a POST gets 500":       {http.MethodPost, fake.Fault{Status: 500}, exitUnknown},
		"a POST is dropped":     {http.MethodPost, fake.Fault{}, exitUnknown},
		"a POST gets 422":       {http.MethodPost, fake.Fault{Status: 422}, exitFailed},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, client := fake.Start(t)
			c.fault.Times = -1
			server.Inject(c.fault)

			err := client.Do(t.Context(), c.method, "/v1/example", nil, nil)

			assert.Equal(t, c.want, exitCodeOf(err), "%s: %v", name, err)
		})
	}
}
