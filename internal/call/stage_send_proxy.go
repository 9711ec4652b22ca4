package call

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/linkharbor/linkharbor/internal/roundtrip"
	"github.com/linkharbor/linkharbor/internal/wire"
)

// This file tells "linkharbor proxy" how a call is to wait there.

func isBehindProxy(at *attempt) bool {
	return strings.HasPrefix(at.out.Authorization, "Bearer "+wire.ProxyTokenPrefix)
}

// withWishes returns the attempt's request with the proxy's headers. The caller's own replace them.
func withWishes(at *attempt) *roundtrip.Request {
	header := http.Header{"Prefer": {fmt.Sprint("wait=", int(waitAtProxy(at).Seconds()))}}
	if at.Urgent {
		header.Set("Priority", "u=0")
	}
	maps.Copy(header, at.out.Header)

	req := at.out
	req.Header = header
	return &req
}

// waitAtProxy returns half of the time that the request has. The proxy must answer before the request
// is cut off, or a write that was only waiting there would end unknown.
func waitAtProxy(at *attempt) time.Duration {
	if at.patience.NoWait {
		return 0
	}

	left := at.out.Timeout
	if deadline := at.patience.Deadline; !deadline.IsZero() {
		left = min(left, time.Until(deadline))
	}
	return max(left/2, 0)
}
