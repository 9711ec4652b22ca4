package wire

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ErrorBody is what the body of a failure says. Any field may be empty.
type ErrorBody struct {
	// Code is a stable name for the failure, such as "rate_limited".
	Code string

	// Message is for people, and is in the account's language. Nothing should match on it.
	Message string

	RequestID string

	// Details is JSON whose shape depends on the Code.
	Details json.RawMessage

	// RetryAfter is how long the server said to wait. HasRetryAfter tells a wait of 0 from none.
	RetryAfter    time.Duration
	HasRetryAfter bool
}

// ParseErrorBody reads the body of a failure, in either of two forms. LinkHarbor's is flat, and
// the service that sends the daily quota headers nests its own:
//
//	{"error": "rate_limited", "message": "...", "details": {...}, "request_id": "..."}
//	{"error": {"code": "quota_exceeded", "message": "...", "param": "..."}}
//
// A body that is not a JSON object gives the zero ErrorBody.
func ParseErrorBody(data []byte) ErrorBody {
	top := ParseObject(data)

	body := ErrorBody{
		Code:      top.String("error"),
		Message:   top.String("message"),
		RequestID: top.String("request_id"),
	}
	if details := top["details"]; string(details) != "null" {
		body.Details = details
	}

	if nested := ParseObject(top["error"]); nested != nil {
		body.Code = nested.String("code")
		body.Message = nested.String("message")

		// The nested form has no details. If it names a parameter, the whole error stands in.
		_, namesParam := nested["param"]
		if namesParam && body.Details == nil {
			body.Details = top["error"]
		}
	}

	// A 429 gives its wait at the top, and a lock-out gives it in the details.
	topWait, inTop := Seconds(string(top["retry_after_sec"]))
	detailsWait, inDetails := Seconds(string(ParseObject(body.Details)["retry_after_sec"]))
	body.RetryAfter = max(topWait, detailsWait)
	body.HasRetryAfter = inTop || inDetails

	return body
}

// IsCode reports whether text has the form of the service's error codes, such as "rate_limited".
// Some gateways have a field "error" too, but fill it with words such as "Not Found", or with "404".
func IsCode(text string) bool {
	const digits = "0123456789"

	isNumber := strings.Trim(text, digits) == ""
	return !isNumber && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz_"+digits) == ""
}

// MaxBytes returns the size limit that the details of a 413 give, in max_bytes or else in
// max_kb. It reports false if they give none.
func MaxBytes(details json.RawMessage) (int64, bool) {
	fields := ParseObject(details)

	if size, err := parseInteger(fields["max_bytes"], 64); err == nil {
		return size, true
	}

	// A number of 32 bits cannot overflow when it is turned into bytes.
	if kilobytes, err := parseInteger(fields["max_kb"], 32); err == nil {
		return kilobytes * 1024, true
	}

	return 0, false
}

// parseInteger reads a whole number in JSON, quoted or not, that fits in the given number of bits.
func parseInteger(raw json.RawMessage, bits int) (int64, error) {
	text := strings.Trim(string(raw), `"`)
	return strconv.ParseInt(text, 10, bits)
}

// IsFree reports whether a failure with this status and error code is one that the service does
// not count against the limit.
func IsFree(status int, code string) bool {
	freeByStatus := status == http.StatusBadRequest || status == http.StatusUnauthorized
	freeByCode := code == "insufficient_scope" || code == "validation_failed"
	return freeByStatus || freeByCode
}
