package outcome

import (
	"errors"
	"fmt"
)

// These are the public sentinels. The root package says what each means.
var (
	ErrRateLimited         = errors.New("linkharbor: rate limited")
	ErrQuotaExhausted      = errors.New("linkharbor: daily quota exhausted")
	ErrUnauthorized        = errors.New("linkharbor: unauthorized")
	ErrKeyLocked           = errors.New("linkharbor: API key locked")
	ErrInsufficientScope   = errors.New("linkharbor: insufficient scope")
	ErrFeatureNotAvailable = errors.New("linkharbor: feature not available")
	ErrTooLarge            = errors.New("linkharbor: request too large")
	ErrValidation          = errors.New("linkharbor: validation failed")
	ErrNotFound            = errors.New("linkharbor: not found")
	ErrUnavailable         = errors.New("linkharbor: service unavailable")
	ErrDecode              = errors.New("linkharbor: the call succeeded, but its reply could not be decoded")
	ErrNotSent             = errors.New("linkharbor: not sent")
	ErrOutcomeUnknown      = errors.New("linkharbor: outcome unknown")
)

// ErrNotRepeated is ErrOutcomeUnknown for a write that is not safe to repeat.
var ErrNotRepeated = fmt.Errorf("%w, so not repeated", ErrOutcomeUnknown)

// Sentinel returns the error that stands for c, or nil if it has none.
func (c Class) Sentinel() error {
	switch c {
	case RateLimited:
		return ErrRateLimited
	case QuotaExhausted:
		return ErrQuotaExhausted
	case Unauthorized:
		return ErrUnauthorized
	case KeyLocked:
		return ErrKeyLocked
	case InsufficientScope:
		return ErrInsufficientScope
	case FeatureNotAvailable:
		return ErrFeatureNotAvailable
	case TooLarge:
		return ErrTooLarge
	case Validation:
		return ErrValidation
	case NotFound:
		return ErrNotFound
	case Unavailable:
		return ErrUnavailable
	case Undecodable:
		return ErrDecode
	default:
		return nil
	}
}
