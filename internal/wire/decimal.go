package wire

import (
	"math/big"
	"regexp"
	"strings"
)

// Decimal is an exact amount, such as "4.20". It is kept as it was written, since a float would
// round money. The empty Decimal is unknown.
type Decimal string

// decimalSyntax matches a plain decimal of a bounded length, with no exponent.
var decimalSyntax = regexp.MustCompile(`^-?[0-9]{1,30}(\.[0-9]{1,30})?$`)

// ParseDecimal returns text as a Decimal, without spaces around it. It returns the empty Decimal
// if text is not a plain decimal number.
func ParseDecimal(text string) Decimal {
	text = strings.TrimSpace(text)
	if text == "" || !decimalSyntax.MatchString(text) {
		return ""
	}
	return Decimal(text)
}

// Positive reports whether d is known and above zero.
func (d Decimal) Positive() bool {
	isNonZero := strings.ContainsAny(string(d), "123456789")
	isNegative := strings.HasPrefix(string(d), "-")
	return isNonZero && !isNegative
}

// Cmp returns -1, 0 or 1 as d is less than, equal to or more than other. It takes an unknown
// Decimal as zero.
func (d Decimal) Cmp(other Decimal) int {
	return d.rat().Cmp(other.rat())
}

// rat returns the value of d, or zero if d is unknown.
func (d Decimal) rat() *big.Rat {
	value, ok := new(big.Rat).SetString(string(d))
	if !ok {
		return new(big.Rat)
	}
	return value
}
