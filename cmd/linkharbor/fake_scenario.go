package main

// This file sets the fake up as the flags of "linkharbor fake" ask.

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

// scenario is what the fake is to serve, and what trouble it is to make.
type scenario struct {
	collections []string
	latency     time.Duration
	outage      time.Duration
	outageAfter int
	lostReply   int // the number of the POST that gets no reply, from 1; or 0 for none
}

func (s *scenario) defineFlags(flags *flag.FlagSet) {
	flags.Func("collection", "serve a collection that can be written to at this `path`; may be given several times",
		appendTo(&s.collections))
	flags.DurationVar(&s.latency, "latency", 0, "make each round trip take this `long`, such as 200ms")
	flags.DurationVar(&s.outage, "outage", 0, "answer everything with a 502 for this `long`, such as 20s")
	flags.IntVar(&s.outageAfter, "outage-after", 0, "begin the outage after this `many` requests, and not at once")
	flags.IntVar(&s.lostReply, "lose-reply", 0, "apply the POST with this `number`, from 1, but drop its reply")
}

// newFake returns a fake that is set up for the scenario.
func (s *scenario) newFake() (*linkharbortest.Server, error) {
	if s.latency < 0 || s.outage < 0 || s.outageAfter < 0 || s.lostReply < 0 {
		return nil, errors.New("-latency, -outage, -outage-after and -lose-reply take no negative value")
	}
	if s.outageAfter > 0 && s.outage == 0 {
		return nil, errors.New("-outage-after needs -outage, as in -outage 20s")
	}

	fake := linkharbortest.New()
	fake.SetPages(linkharbor.Page{ID: "1", Slug: "home", Title: "Home"})
	fake.SetLatency(s.latency)

	// Nobody can look at the requests from outside the process.
	fake.SetRequestsKept(0)

	for _, path := range s.collections {
		if err := addCollection(fake, path); err != nil {
			return nil, err
		}
	}

	// The outage comes first, so that a POST is neither applied nor counted while it lasts.
	if s.outage > 0 {
		outage := linkharbortest.Outage(s.outage, http.StatusBadGateway)
		outage.After = s.outageAfter
		fake.Inject(outage)
	}
	if s.lostReply > 0 {
		fake.Inject(linkharbortest.Fault{Method: http.MethodPost, After: s.lostReply - 1, AfterHandling: true})
	}
	return fake, nil
}

// addCollection returns an error where AddCollection panics. In a test a bad path is a bug, but
// here it is a typing mistake.
func addCollection(fake *linkharbortest.Server, path string) (err error) {
	if err := checkNotWindowsPath(path); err != nil {
		return fmt.Errorf("-collection: %w", err)
	}

	defer func() {
		if recover() != nil {
			err = fmt.Errorf("-collection %q: it must be a path such as /v1/example, and not one that is taken", path)
		}
	}()
	fake.AddCollection(path)
	return nil
}
