package wire

// "linkharbor proxy" speaks the service's protocol, and adds these things to it.
const (
	// ProxyTokenPrefix begins the tokens that the proxy gives out.
	ProxyTokenPrefix = "lhproxy_"

	// CodeNotSent is the code of the proxy's 503 for a request that it has not passed on.
	CodeNotSent = "not_sent"
)

// The proxy says in details.cause why it has not passed a request on.
const (
	// CauseBudget comes with a 429, and the others with a 503.
	CauseBudget = "budget"

	// CauseInFlight says that other requests have taken all places in flight.
	CauseInFlight = "in_flight"

	// CauseFull says that the proxy holds as many calls or bytes as it can.
	CauseFull = "full"

	// CauseUnavailable says that the service is down, or cannot be reached.
	CauseUnavailable = "unavailable"

	// CauseStopping says that the proxy is stopping.
	CauseStopping = "stopping"
)
