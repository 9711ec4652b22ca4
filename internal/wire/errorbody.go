package wire

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ErrorBody is an error body, in the flat form or the nested one.
type ErrorBody struct {
	Code, Message, RequestID string
	Details                  json.RawMessage
	RetryAfter               time.Duration
	HasRetryAfter            bool
}

// Object is a JSON object whose fields are read one by one, so that a field of
// an unexpected type spoils no other.
type Object map[string]json.RawMessage

// ParseObject returns nil for anything but a JSON object.
func ParseObject(data []byte) Object {
	var o Object
	if json.Unmarshal(data, &o) != nil {
		return nil
	}
	return o
}

// String returns the field if it is a string.
func (o Object) String(key string) string {
	var s string
	if json.Unmarshal(o[key], &s) != nil {
		return ""
	}
	return s
}

// ParseErrorBody reads an error body. Anything else gives the zero ErrorBody.
func ParseErrorBody(body []byte) ErrorBody {
	top := ParseObject(body)
	f := ErrorBody{Code: top.String("error"), Message: top.String("message"), RequestID: top.String("request_id")}
	if details := top["details"]; string(details) != "null" {
		f.Details = details
	}
	if nested := ParseObject(top["error"]); nested != nil {
		f.Code, f.Message = nested.String("code"), nested.String("message")
		if _, ok := nested["param"]; ok && f.Details == nil {
			f.Details = top["error"]
		}
	}
	for _, o := range []Object{top, ParseObject(f.Details)} {
		wait, ok := Seconds(string(o["retry_after_sec"]))
		f.RetryAfter, f.HasRetryAfter = max(f.RetryAfter, wait), f.HasRetryAfter || ok
	}
	return f
}

// MaxBytes reads the size limit in the details of a 413.
func MaxBytes(details json.RawMessage) (int64, bool) {
	fields := ParseObject(details)
	if n, err := strconv.ParseInt(strings.Trim(string(fields["max_bytes"]), `"`), 10, 64); err == nil {
		return n, true
	}
	kb, err := strconv.ParseInt(strings.Trim(string(fields["max_kb"]), `"`), 10, 32)
	if err != nil {
		return 0, false
	}
	return kb << 10, true
}

// IsFree lists the failures that the service does not count.
func IsFree(status int, code string) bool {
	return status == http.StatusBadRequest || status == http.StatusUnauthorized || code == "insufficient_scope" || code == "validation_failed"
}
