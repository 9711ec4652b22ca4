package integration_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

const nginxConfig = `daemon off; pid nginx.pid; error_log error.log; events {}
http {
	access_log off;
	client_body_temp_path t1; proxy_temp_path t2; fastcgi_temp_path t3; uwsgi_temp_path t4; scgi_temp_path t5;
	upstream fake { server %s; keepalive 16; }
	server {
		listen %s ssl %s;
		ssl_certificate key.pem; ssl_certificate_key key.pem;
		keepalive_requests 10;
		location / { proxy_pass http://fake; proxy_http_version 1.1; proxy_set_header Connection ""; }
		location = /v1/length { default_type application/json; return 200 '"$http_content_length"'; }
	}
}`

// startNginx puts a real nginx, with TLS, in front of upstream.
func startNginx(t *testing.T, upstream string, h2 bool) (url string, trusting http.RoundTripper, reload func()) {
	program, err := exec.LookPath("nginx")
	if err != nil {
		t.Skip("nginx is not installed")
	}
	// A test server lends its certificate, a transport that trusts it, and a free port.
	lender := httptest.NewUnstartedServer(nil)
	lender.EnableHTTP2 = h2
	lender.StartTLS()
	lender.Close()
	certificate, address := lender.TLS.Certificates[0], lender.Listener.Addr().String()
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	require.NoError(t, err)
	dir := t.TempDir()
	for name, data := range map[string][]byte{
		"key.pem":    append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...),
		"nginx.conf": fmt.Appendf(nil, nginxConfig, upstream, address, map[bool]string{true: "http2"}[h2]),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	args := []string{"-p", dir, "-c", "nginx.conf", "-e", "error.log"}
	send := func(signal string) {
		output, err := exec.Command(program, append(args, "-s", signal)...).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	nginx := exec.Command(program, args...)
	require.NoError(t, nginx.Start())
	t.Cleanup(func() {
		send("stop")
		assert.NoError(t, nginx.Wait())
	})
	require.Eventually(t, func() bool {
		_, noPID := os.Stat(filepath.Join(dir, "nginx.pid"))
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil && noPID == nil
	}, 30*time.Second, 10*time.Millisecond, "nginx did not start")
	return lender.URL, lender.Client().Transport, func() { send("reload") }
}

func TestAnEmptyWriteTellsNginxItsLength(t *testing.T) {
	for name, h2 := range map[string]bool{"HTTP 1.1": false, "HTTP 2": true} {
		t.Run(name, func(t *testing.T) {
			// nginx answers this path by itself, so the upstream is never asked.
			upstream := httptest.NewServer(http.NotFoundHandler())
			defer upstream.Close()
			url, trusting, _ := startNginx(t, upstream.Listener.Addr().String(), h2)

			for _, hc := range []*http.Client{{Transport: trusting}, retryingClient(trusting)} {
				client, err := lh.NewClient(lh.WithBaseURL(url), lh.WithBearerToken("fixed-key"), lh.WithHTTPClient(hc))
				require.NoError(t, err)

				for method, want := range map[string]string{"POST": "2", "PATCH": "2", "PUT": "0"} {
					var length string
					require.NoError(t, client.Do(t.Context(), method, "/v1/length", nil, &length), method)
					assert.Equal(t, want, length, method)
				}
			}
		})
	}
}

func TestPOSTsWithoutABodySurviveRetiredConnections(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	const workers, postsEach = 12, 50

	server := fake.New()
	server.SetLimit(1_000_000)
	var applied atomic.Int64
	server.Handle("POST /v1/things", func(http.ResponseWriter, *http.Request) { applied.Add(1) })

	upstream := httptest.NewServer(server)
	defer upstream.Close()
	url, trusting, _ := startNginx(t, upstream.Listener.Addr().String(), true)
	client := onDefaultTransport(t, trusting, url)

	var posts sync.WaitGroup
	for range workers {
		posts.Go(func() {
			for range postsEach {
				assert.NoError(t, client.Do(t.Context(), "POST", "/v1/things", nil, nil))
			}
		})
	}
	posts.Wait()

	assert.EqualValues(t, workers*postsEach, applied.Load())
}

func TestAJobBehindNginx(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs in real time")
	}

	for name, h2 := range map[string]bool{"HTTP 1.1": false, "HTTP 2": true} {
		t.Run(name, func(t *testing.T) {
			server := fake.New()
			server.SetLimit(1_000_000)
			server.SetLatency(10 * time.Millisecond)
			var applied recorder[string]
			server.Handle("POST /v1/things/{id}", func(_ http.ResponseWriter, r *http.Request) { applied.add(r.PathValue("id")) })
			serveAt := func(address string) (*http.Server, string) {
				listener, err := net.Listen("tcp", address)
				require.NoError(t, err)
				upstream := &http.Server{Handler: server}
				go func() { assert.ErrorIs(t, upstream.Serve(listener), http.ErrServerClosed) }()
				t.Cleanup(func() { assert.NoError(t, upstream.Close()) })
				return upstream, listener.Addr().String()
			}
			upstream, address := serveAt("127.0.0.1:0")
			url, trusting, reload := startNginx(t, address, h2)
			client := onDefaultTransport(t, trusting, url)
			alerts := watchAlerts(client)

			var next, finished atomic.Int64
			var stop atomic.Bool
			var workers sync.WaitGroup
			var writes sync.Map
			defer workers.Wait()
			defer stop.Store(true)
			for worker := range 16 {
				workers.Go(func() {
					for ; !stop.Load(); finished.Add(1) {
						if worker%2 == 0 {
							assert.NoError(t, list(t, client), "a read was lost")
							continue
						}
						id := fmt.Sprint(next.Add(1))
						writes.Store(id, client.Do(t.Context(), "POST", "/v1/things/"+id, map[bool]*string{true: &id}[worker%4 == 1], nil))
					}
				})
			}
			until := func(what string, happened func() bool) {
				require.Eventually(t, happened, time.Minute, 5*time.Millisecond, what)
			}
			workOn := func() {
				goal := finished.Load() + 200
				until("more calls", func() bool { return finished.Load() >= goal })
			}
			for range 2 {
				workOn()
				reload()
				workOn()
				until("every route to be back", func() bool { return client.Health().Err == nil })
				workOn()
				alerts.take()
				require.NoError(t, upstream.Close())
				until("an outage", func() bool { return slices.Contains(alerts.take(), "+outage") })
				reload()
				upstream, _ = serveAt(address)
			}
			workOn()
			stop.Store(true)
			workers.Wait()

			times, unknown := map[string]int{}, 0
			for _, id := range applied.take() {
				times[id]++
			}
			for id, result := range writes.Range {
				if err, failed := result.(error); failed {
					unknown++
					require.ErrorIs(t, err, lh.ErrOutcomeUnknown)
					assert.LessOrEqual(t, times[id.(string)], 1)
				} else {
					assert.Equal(t, 1, times[id.(string)])
				}
			}
			t.Logf("%d calls, %d writes, %d of unknown outcome", finished.Load(), next.Load(), unknown)

			// Each of the two outages cuts off the eight writers, and takes a few more writes to notice.
			assert.LessOrEqual(t, unknown, 30)
		})
	}
}
