package wire

import (
	"math/big"
	"regexp"
	"strings"
)

// Decimal is an exact amount, kept as it was written. Empty means unknown.
type Decimal string

var decimalSyntax = regexp.MustCompile(`^-?[0-9]{1,30}(\.[0-9]{1,30})?$`)

// ParseDecimal returns text as a Decimal, or an empty one.
func ParseDecimal(text string) Decimal {
	if text = strings.TrimSpace(text); text == "" || !decimalSyntax.MatchString(text) {
		return ""
	}
	return Decimal(text)
}

// Positive reports whether d is known and above zero.
func (d Decimal) Positive() bool {
	return strings.ContainsAny(string(d), "123456789") && d[0] != '-'
}

// Cmp compares by value, taking unknown as zero.
func (d Decimal) Cmp(other Decimal) int { return d.rat().Cmp(other.rat()) }

func (d Decimal) rat() *big.Rat {
	if r, ok := new(big.Rat).SetString(string(d)); ok {
		return r
	}
	return new(big.Rat)
}
