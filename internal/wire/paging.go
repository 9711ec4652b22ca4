package wire

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// SignOfMore returns what shows that a list of the given length is only one part of a longer list,
// in words such as `the field "has_more"`. It returns "" if nothing does. fields are those of the
// reply that holds the list.
//
// The service does not document paging, so the signs are those that other APIs use.
func SignOfMore(header http.Header, fields Object, length int) string {
	if slices.ContainsFunc(header.Values("Link"), linksToNext) {
		return "the Link header"
	}

	if name := fieldShowingMore(fields, length); name != "" {
		return "the field " + strconv.Quote(name)
	}
	return ""
}

// fieldShowingMore returns the name of the first field that says that there is more, or "".
func fieldShowingMore(fields Object, length int) string {
	deniesMore := hasFalseFlag(fields)

	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		showsMore := false

		switch pagingRoleOf(name) {
		case moreFlag, nextCursor:
			showsMore = isSet(value)

		case plainCursor:
			// Some APIs give a cursor with the last part too, and say beside it that nothing follows.
			showsMore = isSet(value) && !deniesMore

		case totalCount:
			total, err := strconv.ParseFloat(scalarText(value), 64)
			showsMore = err == nil && total > float64(length)

		case pageCount:
			pages, err := strconv.ParseFloat(scalarText(value), 64)
			showsMore = err == nil && pages > max(pageNumber(fields), 1)

		case pagingGroup:
			if inner := fieldShowingMore(ParseObject(value), length); inner != "" {
				return name + "." + inner
			}

		case thisPage, notPaging:
		}

		if showsMore {
			return name
		}
	}
	return ""
}

// pagingRole is what a field beside a list tells about the rest of the list.
type pagingRole int

const (
	notPaging   pagingRole = iota
	moreFlag               // says whether more follows
	nextCursor             // leads to the next part
	plainCursor            // marks a place in the list
	totalCount             // is the length of the whole list
	pageCount              // is the number of parts
	thisPage               // is the number of this part
	pagingGroup            // is an object that holds such fields
)

// pagingRoleOf knows a field by its name, in any of the spellings has_more, hasMore and has-more.
func pagingRoleOf(name string) pagingRole {
	name = strings.ToLower(name)
	name = strings.ReplaceAll(name, "_", "")
	name = strings.ReplaceAll(name, "-", "")

	switch name {
	case "hasmore", "hasnext", "hasnextpage", "more", "truncated", "istruncated":
		return moreFlag
	case "next", "nextcursor", "nextpage", "nextpagetoken", "nexttoken", "nextoffset",
		"nexturl", "nextpageurl", "nextlink", "continuationtoken":
		return nextCursor
	case "cursor", "endcursor", "after":
		return plainCursor
	case "total", "totalcount", "totalitems", "totalresults", "totalsize", "count":
		return totalCount
	case "pages", "totalpages", "pagecount", "numpages", "lastpage":
		return pageCount
	case "page", "currentpage", "pagenumber":
		return thisPage
	case "meta", "metadata", "responsemetadata", "pagination", "paging", "pageinfo", "links", "cursors":
		return pagingGroup
	default:
		return notPaging
	}
}

// pageNumber returns the number of the part that fields come with, or 0 if they do not say.
func pageNumber(fields Object) float64 {
	for name, value := range fields {
		number, err := strconv.ParseFloat(scalarText(value), 64)
		if pagingRoleOf(name) == thisPage && err == nil {
			return number
		}
	}
	return 0
}

// hasFalseFlag reports whether a field such as has_more says that nothing follows.
func hasFalseFlag(fields Object) bool {
	for name, value := range fields {
		if pagingRoleOf(name) == moreFlag && scalarText(value) == "false" {
			return true
		}
	}
	return false
}

// isSet reports whether a JSON value is neither null, false, zero nor empty. A cursor may be an
// object, which is set if any of its fields is.
func isSet(value json.RawMessage) bool {
	if object := ParseObject(value); object != nil {
		return slices.ContainsFunc(slices.Collect(maps.Values(object)), isSet)
	}
	return !slices.Contains([]string{"", "null", "false", "0", "[]"}, scalarText(value))
}

// scalarText returns a JSON value in lower case and without quotes, so that "12" reads as 12 does.
func scalarText(value json.RawMessage) string {
	return strings.ToLower(strings.Trim(string(value), `" `))
}
