package linkharbortest_test

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

// knock sends a request with no token, and returns its status and Retry-After.
func knock(t *testing.T, s *fake.Server, request string) string {
	method, path, _ := strings.Cut(request, " ")
	resp, err := s.Transport().RoundTrip(httptest.NewRequestWithContext(t.Context(), method, path, nil))
	if err != nil {
		return err.Error()
	}
	require.NoError(t, resp.Body.Close())
	return strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Retry-After")))
}

func TestWhichRequestsAFaultSelects(t *testing.T) {
	requests := []string{"GET /v1/links", "POST /v1/links", "GET /v1/links/7", "POST /v1/links"}
	for _, c := range []struct {
		fault fake.Fault
		want  string
	}{
		{fake.Fault{Path: "/v1/links"}, "xx-x"},
		{fake.Fault{Path: "POST /v1/links"}, "-x-x"},
		{fake.Fault{Path: " post  v1/links\n"}, "-x-x"},
		{fake.Fault{Path: "/v1/links/{id}"}, "--x-"},
		{fake.Fault{Path: "POST /v1/"}, "-x-x"},
		{fake.Fault{Method: "get"}, "x-x-"},
		{fake.Fault{Method: "POST", After: 1}, "---x"},
	} {
		s, got := fake.New(), ""
		c.fault.Status, c.fault.Times = 500, -1
		s.Inject(c.fault)
		for _, request := range requests {
			got += map[string]string{"500": "x", "401": "-"}[knock(t, s, request)]
		}
		assert.Equal(t, c.want, got, "%+v", c.fault)
	}
}

func TestAnOutageCoversEverythingAndEnds(t *testing.T) {
	for want, fault := range map[string]fake.Fault{
		"502":                          fake.Outage(time.Minute, 502),
		"dial tcp: connection refused": fake.Outage(time.Minute, 0),
		"503 40":                       fake.Maintenance(time.Minute),
	} {
		synctest.Test(t, func(t *testing.T) {
			s := fake.New()
			s.Inject(fault)
			time.Sleep(20 * time.Second)
			for _, request := range []string{"GET /v1/pages", "POST /v1/token", "POST " + fake.IngestPath} {
				assert.Equal(t, want, knock(t, s, request))
			}
			time.Sleep(40 * time.Second)
			assert.Equal(t, "401", knock(t, s, "GET /v1/pages"))
		})
	}
}
