package proxy_test

// These tests have real programs call the proxy.

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// runProgram returns what a program prints when it is pointed at proxyURL.
func runProgram(t *testing.T, proxyURL, name string, args ...string) (string, error) {
	return runWithEnv(t, []string{"no_proxy=*", "NO_PROXY=*", "LH_BASE_URL=" + proxyURL}, name, args...)
}

// runWithEnv returns what a program prints when it has the fake's key, and env.
func runWithEnv(t *testing.T, env []string, name string, args ...string) (string, error) {
	skipIfShort(t)
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not installed", name)
	}

	program := exec.CommandContext(t.Context(), name, args...)
	program.Env = append(os.Environ(), "LH_KEY_ID="+linkharbortest.KeyID, "LH_KEY_SECRET="+linkharbortest.KeySecret)
	program.Env = append(program.Env, env...)

	printed, err := program.CombinedOutput()
	return string(printed), err
}

// curlPost posts to the collection, and returns the body and then the status.
func curlPost(r *rig, proxyURL string, flags ...string) (string, error) {
	args := []string{"-q", "--silent", "--write-out", "%{http_code}", "--header", "Authorization: Bearer " + r.token}
	args = append(args, flags...)
	return runProgram(r.t, proxyURL, "curl", append(args, proxyURL+thingsPath)...)
}

func TestCurlRetryDoublesNoWrite(t *testing.T) {
	for _, status := range []int{0, 500, 502, 503, 504} {
		r, proxyURL := onLoopback(t)
		r.fake.Inject(linkharbortest.Fault{Method: "POST", Status: status, AfterHandling: true})

		printed, err := curlPost(r, proxyURL, "--retry", "3", "--data", "{}")

		require.NoError(t, err)
		assert.Regexp(t, `(?s)outcome_unknown.*520$`, printed)
		assert.Len(t, r.things.Items(), 1)
	}
}

func TestCurlThatGivesUpIsNeverSent(t *testing.T) {
	r, proxyURL := onLoopback(t)
	r.fake.Inject(linkharbortest.Fault{Status: 429, Header: http.Header{"Retry-After": {"30"}}})
	require.Equal(t, 429, r.list("Prefer: wait=0").status)

	_, err := curlPost(r, proxyURL, "--max-time", "0.5", "--data", "{}")
	require.ErrorContains(t, err, "exit status 28")

	require.Eventually(t, func() bool { return r.health().Health.Queued == 0 }, 10*time.Second, time.Millisecond)
	assert.Equal(t, 1, r.fake.Stats().Calls)
}

func TestCurlUploads(t *testing.T) {
	r, proxyURL := onLoopback(t)
	r.fake.SetMaxBodyBytes(maxBodyBytes)
	upload := func(size int, flags ...string) string {
		file := filepath.Join(t.TempDir(), "body.json")
		require.NoError(t, os.WriteFile(file, []byte(strings.Repeat(" ", size-2)+"{}"), 0o600))

		printed, err := curlPost(r, proxyURL, append(flags, "--data-binary", "@"+file)...)
		require.NoError(t, err)
		return printed
	}

	assert.Regexp(t, `201$`, upload(2<<20))
	assert.Regexp(t, `201$`, upload(2<<20, "--header", "Transfer-Encoding: chunked"))
	assert.Regexp(t, `(?s)request_too_large.*413$`, upload(maxBodyBytes+1))
	assert.Len(t, r.things.Items(), 2)
}

func TestPythonSeesTheRefusalOfALargeUpload(t *testing.T) {
	const program = `
import os, urllib.request
try:
    urllib.request.urlopen(os.environ["LH_BASE_URL"] + "/v1/example", data=bytes(20 << 20))
except urllib.error.HTTPError as refusal:
    print(refusal.code)
`
	_, proxyURL := onLoopback(t)

	printed, err := runProgram(t, proxyURL, "python3", "-c", program)

	require.NoError(t, err, printed)
	assert.Equal(t, "401", strings.TrimSpace(printed))
}

func TestTheManualNamesTheLibrariesThatCanDoubleAWrite(t *testing.T) {
	manual, err := os.ReadFile("../docs/proxy.md")
	require.NoError(t, err)
	assert.Contains(t, string(manual), "| axios-retry | Yes")
	assert.Contains(t, string(manual), "| go-retryablehttp | Yes")

	// This shows that the warning is true of the one that we can run.
	r, proxyURL := onLoopback(t)
	r.fake.Inject(linkharbortest.Fault{Method: "POST", AfterHandling: true})

	req, err := retryablehttp.NewRequestWithContext(t.Context(), http.MethodPost, proxyURL+thingsPath, []byte("{}"))
	require.NoError(t, err)
	req.Header.Set("Authorization", "Bearer "+r.token)

	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryWaitMin = 0

	resp, err := client.Do(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	assert.Len(t, r.things.Items(), 2)
}

func TestTheManualsSnippetsRun(t *testing.T) {
	manual, err := os.ReadFile("../docs/proxy.md")
	require.NoError(t, err)

	for _, c := range []struct{ language, program, file string }{
		{"python", "python3", "snippet.py"},
		{"js", "node", "snippet.mjs"},
	} {
		t.Run(c.program, func(t *testing.T) {
			snippet := regexp.MustCompile("(?s)```" + c.language + "\r?\n(.*?)```").FindSubmatch(manual)
			require.NotNil(t, snippet)
			file := filepath.Join(t.TempDir(), c.file)
			require.NoError(t, os.WriteFile(file, snippet[1], 0o600))

			r, proxyURL := onLoopback(t)
			r.fake.SetPages(linkharbor.Page{ID: "1", Title: "My links"})

			officeProxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				t.Error("a request has gone to the proxy in http_proxy")
			}))
			defer officeProxy.Close()

			run := func() string {
				env := []string{
					"LH_BASE_URL=" + proxyURL, "http_proxy=" + officeProxy.URL, "HTTP_PROXY=" + officeProxy.URL, "no_proxy=", "NO_PROXY=",
				}
				printed, err := runWithEnv(t, env, c.program, file)
				require.NoError(t, err, printed)
				return printed
			}

			printed := run()
			assert.Contains(t, printed, "My links")
			assert.Contains(t, printed, "created")

			r.fake.Inject(linkharbortest.Fault{Method: "POST", AfterHandling: true})
			assert.Contains(t, run(), "may have landed")

			r.fake.Inject(linkharbortest.Fault{Method: "POST", AfterHandling: true, Status: http.StatusNoContent})
			assert.Contains(t, run(), "created")

			r.fake.Inject(linkharbortest.Fault{Method: "POST", AfterHandling: true, Status: http.StatusSeeOther,
				Header: http.Header{"Location": {"/v1/example/1"}}})
			assert.Contains(t, run(), "/v1/example/1")

			assert.Len(t, r.things.Items(), 4)
			assert.Equal(t, 1, r.fake.Stats().Exchanges)
		})
	}
}
