// Ingest shows how a game server keeps a live card on a page up to date. Players come and
// go until Ctrl-C, and the card then shows that the server is offline.
//
// With LH_INGEST_URL and LH_INGEST_SECRET set, it sends to the service. With neither, it
// sends to a fake in memory.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func main() {
	client, err := newIngestClient()
	if err != nil {
		log.Fatal(err)
	}

	// After the first signal, a second one ends the program at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	if err := run(ctx, os.Stdout, client); err != nil {
		log.Fatal(err)
	}
}

// run plays until ctx ends, and then takes the card offline.
func run(ctx context.Context, out io.Writer, client *linkharbor.IngestClient) error {
	live := client.Live(linkharbor.LiveOnFailure(func(err error) {
		log.Printf("the card could not be sent, and will be tried again: %v", err)
	}))

	_, _ = fmt.Fprintln(out, "the server is online; press Ctrl-C to stop it")
	if err := play(ctx, out, live); err != nil {
		log.Printf("the game has stopped: %v", err)
	}

	// A state replaces the whole card. This one leaves out Online and Players, so the card
	// shows a server that is offline and empty.
	if err := live.Set(linkharbor.GameServer{Name: "Survival", PlayersMax: 20}); err != nil {
		return err
	}

	// ctx has ended, so Close needs a context of its own.
	closeCtx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := live.Close(closeCtx); err != nil {
		return err
	}

	_, _ = fmt.Fprintln(out, "the card shows that the server is offline")
	return nil
}

// play stands in for the game. Every few seconds a player joins, or all of them leave.
func play(ctx context.Context, out io.Writer, live *linkharbor.LiveCard) error {
	everyone := []string{"Ann", "Bob", "Cy"}

	for round := 0; ctx.Err() == nil; round++ {
		players := everyone[:round%(len(everyone)+1)]
		_, _ = fmt.Fprintf(out, "playing: %v\n", players)

		// Set never waits, so the game does not notice an outage.
		card := linkharbor.GameServer{Name: "Survival", Online: true, Players: players, PlayersMax: 20}
		if err := live.Set(card); err != nil {
			return err
		}

		select {
		case <-time.After(3 * time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}

// newIngestClient returns a client of the service or of a fake, as the environment decides.
func newIngestClient() (*linkharbor.IngestClient, error) {
	// If only one of the two is set, NewIngestClient reports the other as missing.
	hasAnySetting := strings.TrimSpace(os.Getenv("LH_INGEST_URL")+os.Getenv("LH_INGEST_SECRET")) != ""
	if hasAnySetting {
		return linkharbor.NewIngestClient()
	}

	fmt.Println("LH_INGEST_URL and LH_INGEST_SECRET are not set: using the fake service")
	return linkharbortest.New().IngestClient()
}
