// Sync makes a collection follow a local file, and is meant to be run every night:
//
//	sync -path /v1/example [-key slug] [-dry-run] [-delete [-allow-mass-delete]] FILE
//
// FILE is a JSON list of objects. The client's key comes from LH_KEY_ID and LH_KEY_SECRET. The
// vendor documents no collection that can be written to, so -path has no default.
//
// With no arguments, it shows two nights on a fake in memory. To make it your own, copy this
// folder, read sync.go first, and drop demo.go with its one call in run.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/linkharbor/linkharbor"
)

func main() {
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, os.Args[1:])
	stop()

	if err != nil {
		log.Fatal("sync: ", err)
	}
}

func run(ctx context.Context, out io.Writer, args []string) error {
	// A missing key is no reason to use the fake: a real sync would then seem to succeed.
	if len(args) == 0 {
		return runDemo(ctx, out)
	}

	s, fileName, err := parseArgs(args)
	if err != nil {
		return err
	}
	file, err := os.ReadFile(fileName)
	if err != nil {
		return err
	}

	// Nobody is waiting at night, so the list may wait out an outage as long as the job does.
	client, err := linkharbor.NewClient(linkharbor.WithMaxWait(time.Hour))
	if err != nil {
		return err
	}
	return syncFile(ctx, client, s, file, out)
}

func parseArgs(args []string) (s settings, fileName string, err error) {
	flags := flag.NewFlagSet("sync", flag.ExitOnError)
	flags.StringVar(&s.path, "path", "", "the collection's `path`, such as /v1/example (required)")
	flags.StringVar(&s.keyField, "key", "slug", "the `field` that identifies a row")
	flags.BoolVar(&s.dryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVar(&s.mayDelete, "delete", false, "delete the things that the file lacks, once all else has worked")
	flags.BoolVar(&s.allowMassDelete, "allow-mass-delete", false, "with -delete, go on even if most of the collection is to be deleted")
	_ = flags.Parse(args) // It exits on an error.

	s.path = strings.TrimRight(strings.TrimSpace(s.path), "/")
	s.keyField = strings.TrimSpace(s.keyField)

	if s.path == "" || flags.NArg() != 1 {
		return s, "", errors.New("give the flags and then one file, as in: sync -path /v1/example rows.json")
	}
	if strings.ContainsAny(s.path, "?#{}") {
		return s, "", errors.New("-path must be a plain path such as /v1/example, with no query or placeholder")
	}
	return s, flags.Arg(0), nil
}
