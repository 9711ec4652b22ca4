package wire

import (
	"regexp"
	"slices"
	"strings"
)

// linkPart matches a target or a parameter of a Link header. Targets and quoted values are matched
// whole, so that nothing inside them is taken for a parameter.
var linkPart = regexp.MustCompile(`<[^>]*>|;\s*([^\s=;,]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^\s;,]*)`)

// linksToNext reports whether the value of a Link header has a link with the relation "next".
func linksToNext(value string) bool {
	for _, part := range linkPart.FindAllStringSubmatch(strings.ToLower(value), -1) {
		parameter := part[1]
		relations := strings.Fields(strings.Trim(part[2], `"'`))

		if parameter == "rel" && slices.Contains(relations, "next") {
			return true
		}
	}
	return false
}
