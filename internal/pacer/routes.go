package pacer

import (
	"hash/fnv"
	"strings"
	"time"
)

const (
	userBucket = "user"
	maxBuckets = 16
	maxRoutes  = 1024
)

// Route identifies an endpoint, whatever ids its path holds.
type Route uint64

// RouteOf takes every segment after the first for an id, unless it is a plain
// lower-case word.
func RouteOf(method, path string) Route {
	h := fnv.New64a()
	_, _ = h.Write([]byte(method)) // a hash's Write cannot fail
	position := 0
	for segment := range strings.SplitSeq(path, "/") {
		if position++; position > 2 && strings.Trim(segment, "abcdefghijklmnopqrstuvwxyz-_") != "" {
			segment = "*"
		}
		_, _ = h.Write([]byte{'/'})
		_, _ = h.Write([]byte(segment))
	}
	return Route(h.Sum64())
}

func (p *Pacer) bucketFor(route Route) *bucket {
	if b, ok := p.routes[route]; ok {
		return b
	}
	return p.buckets[0]
}

// learnRoute returns the bucket that a reply names, or nil if there is no space
// for one more.
func (p *Pacer) learnRoute(t Ticket, name string, now time.Time) *bucket {
	if name == "" || name == t.bucket.name {
		return t.bucket
	}
	t.bucket.finish(t, Reply{Result: Uncounted}, &p.clock, now, p.sends)
	b := p.bucketNamed(name)
	if b == nil {
		return nil
	}
	b.window.expected--
	if p.bucketFor(t.route) == b {
		return b
	}
	if len(p.routes) >= maxRoutes {
		clear(p.routes) // one reply each teaches them again
	}
	p.routes[t.route] = b
	t.bucket.queue.each(func(w *waiter) {
		if w.Route == t.route {
			t.bucket.queue.remove(w)
			b.queue.push(w)
		}
	})
	return b
}

func (p *Pacer) bucketNamed(name string) *bucket {
	for _, b := range p.buckets {
		if b.name == name {
			return b
		}
	}
	if len(p.buckets) == maxBuckets {
		return nil
	}
	b := &bucket{name: name}
	p.buckets = append(p.buckets, b)
	return b
}
