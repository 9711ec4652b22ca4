package wire

// "linkharbor proxy" speaks the service's protocol, and adds these two things to it.
const (
	// ProxyTokenPrefix begins the tokens that the proxy gives out.
	ProxyTokenPrefix = "lhproxy_"

	// CodeNotSent is the code of the proxy's 503 for a request that it has not passed on.
	CodeNotSent = "not_sent"
)
