// Package wire reads what the service sends: quota headers, Date, Retry-After, error bodies and
// other JSON. It also has helpers for text that comes from the wire or goes onto it.
//
// Little of the service's format is documented, and proxies add their own replies and headers. So the readers
// of headers and error bodies never fail. What they cannot read is unknown, and their types can tell unknown
// from zero. Each value is read by itself, so that a bad one does not spoil the others.
package wire
