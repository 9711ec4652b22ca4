package wire

// "linkharbor proxy" speaks the service's protocol, and adds these things to it.
const (
	// ProxyTokenPrefix begins the tokens that the proxy gives out.
	ProxyTokenPrefix = "lhproxy_"

	// CodeNotSent is the code of the proxy's 503 for a request that it has not passed on.
	CodeNotSent = "not_sent"

	// HeaderRepeats says, with a failure, how often the proxy has repeated the request. A client takes
	// any higher number as MaxRepeats.
	HeaderRepeats = "Linkharbor-Repeats"
	MaxRepeats    = 100

	// PreferAgain, in a Prefer header, says that the call has run out of time at the proxy before. The
	// proxy then counts one call that has waited, and not several that were refused.
	PreferAgain = "asking-again"
)

// The proxy says in details.cause why it has not passed a request on.
const (
	// CauseBudget comes with a 429, and the others with a 503.
	CauseBudget = "budget"

	// CauseInFlight says that the proxy has as many requests in flight as it may.
	CauseInFlight = "in_flight"

	// CauseFull says that the proxy holds as many calls or bytes as it can.
	CauseFull = "full"

	// CauseUnavailable says that the service is down, or cannot be reached.
	CauseUnavailable = "unavailable"

	// CauseStopping says that the proxy is stopping.
	CauseStopping = "stopping"
)
