package linkharbortest

// This file holds the collections that a test can write to.

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// itemWildcard names the item's id in a collection's routes. It is not plain "id", because
// the collection's own path may use that name for the id of a parent.
const itemWildcard = "collectionItemID"

// Collection is a list of JSON objects in memory, which requests can add to, read, change and
// delete from. Make one with [Server.AddCollection]. It is safe for concurrent use.
//
// A Collection stands for no real endpoint. The vendor documents no write but ingest, so the
// statuses, the ids and the form of the replies are all the fake's choice.
type Collection struct {
	mu     sync.Mutex
	items  []Item // oldest first
	lastID int
}

// Item is one object that a [Collection] holds.
type Item struct {
	// ID is the id that the collection gave the item: "1", "2" and so on. None is used twice.
	ID string

	// Path is the path that the item was posted to. If the collection's path has a wildcard,
	// this tells which parent the item belongs to.
	Path string

	// Body is the object as a GET returns it: the fields that were written, and "id".
	Body json.RawMessage
}

// AddCollection serves a new, empty [Collection] at a path such as "/v1/example":
//
//	POST   /v1/example      stores a JSON object; 201 with that object and its new "id", a string
//	GET    /v1/example      200 with {"items": [...]}, oldest first; a query is ignored
//	GET    /v1/example/ID   200 with the object
//	PUT    /v1/example/ID   replaces all its fields but "id"; 200 with the object
//	PATCH  /v1/example/ID   replaces the fields given, and removes those given as null; 200 with the object
//	DELETE /v1/example/ID   204
//
// The same object posted twice is stored twice, so a test can see a write that was doubled.
// An unknown id gets a 404, from PUT too. A body that is not a JSON object gets a 400 with the
// code invalid_json. One that sets or changes the "id" gets a 422 with the code validation_failed.
// PATCH does not merge nested objects.
//
// The path may have wildcards, as in "/v1/example/{id}/links". Each parent then has a list of
// its own. Whether that parent exists is not checked.
//
// These are routes like those of [Server.Handle]: they need a token, count against the limits
// and meet faults. A collection at "/v1/pages" replaces the built-in page list. A PUT or PATCH
// route from Handle comes before the collection's own. AddCollection panics if the path is
// malformed, is taken, or is that of the token exchange or of ingest.
func (s *Server) AddCollection(path string) *Collection {
	listPath, err := collectionPath(path)
	if err != nil {
		panic(fmt.Sprintf("linkharbortest: AddCollection: %v", err))
	}
	itemPath := listPath + "/{" + itemWildcard + "}"

	collection := &Collection{}
	s.Handle("POST "+listPath, collection.create)
	s.Handle("GET "+listPath, collection.list)
	s.Handle("GET "+itemPath, collection.fetch)
	s.Handle("DELETE "+itemPath, collection.delete)
	s.fallbacks.HandleFunc("PUT "+itemPath, collection.replace)
	s.fallbacks.HandleFunc("PATCH "+itemPath, collection.change)
	return collection
}

// collectionPath returns typed as a clean path. It forgives stray spaces and slashes.
func collectionPath(typed string) (string, error) {
	clean := path.Clean("/" + strings.TrimSpace(typed))

	if clean == "/" || strings.ContainsAny(clean, "?#: \t") {
		return "", fmt.Errorf("%q is not a path such as /v1/example", typed)
	}

	isBuiltIn := clean == tokenPath || strings.HasPrefix(clean, ingestPrefix)
	if isBuiltIn {
		return "", fmt.Errorf("%s belongs to the token exchange or to ingest", clean)
	}
	return clean, nil
}

// Items returns what the collection holds now, oldest first, under all parents.
func (c *Collection) Items() []Item {
	c.mu.Lock()
	defer c.mu.Unlock()

	items := slices.Clone(c.items)
	for i := range items {
		items[i].Body = slices.Clone(items[i].Body)
	}
	return items
}

func (c *Collection) create(w http.ResponseWriter, r *http.Request) {
	fields, isValid := readFields(w, r)
	if !isValid {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	c.lastID++
	id := strconv.Itoa(c.lastID)
	body := encodeItem(id, fields)

	c.items = append(c.items, Item{ID: id, Path: r.URL.Path, Body: body})
	writeJSON(w, http.StatusCreated, body)
}

func (c *Collection) list(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()

	bodies := []json.RawMessage{}
	for _, item := range c.items {
		if item.Path == r.URL.Path {
			bodies = append(bodies, item.Body)
		}
	}
	writeJSON(w, http.StatusOK, map[string][]json.RawMessage{"items": bodies})
}

func (c *Collection) fetch(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()

	index, found := c.find(r)
	if !found {
		writeNoSuchItem(w)
		return
	}
	writeJSON(w, http.StatusOK, c.items[index].Body)
}

func (c *Collection) replace(w http.ResponseWriter, r *http.Request) {
	c.update(w, r, func(_, sent object) object { return sent })
}

func (c *Collection) change(w http.ResponseWriter, r *http.Request) {
	c.update(w, r, patched)
}

// update gives the item that r names the fields that combine returns.
func (c *Collection) update(w http.ResponseWriter, r *http.Request, combine func(stored, sent object) object) {
	sent, isValid := readFields(w, r)
	if !isValid {
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	index, found := c.find(r)
	if !found {
		writeNoSuchItem(w)
		return
	}

	item := &c.items[index]
	stored, _ := parseObject(item.Body) // Only objects are stored.
	item.Body = encodeItem(item.ID, combine(stored, sent))
	writeJSON(w, http.StatusOK, item.Body)
}

func (c *Collection) delete(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()

	index, found := c.find(r)
	if !found {
		writeNoSuchItem(w)
		return
	}

	c.items = slices.Delete(c.items, index, index+1)
	w.WriteHeader(http.StatusNoContent)
}

// find returns the index of the item that the path of r names. The caller must hold c.mu.
func (c *Collection) find(r *http.Request) (index int, found bool) {
	id := r.PathValue(itemWildcard)
	listPath := strings.TrimSuffix(r.URL.Path, "/"+id)

	index = slices.IndexFunc(c.items, func(item Item) bool {
		return item.ID == id && item.Path == listPath
	})
	return index, index >= 0
}

func writeNoSuchItem(w http.ResponseWriter) {
	// The vendor documents no error code for this.
	writeError(w, http.StatusNotFound, errorBody{Message: "No such item"})
}
