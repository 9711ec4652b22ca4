// Ingest shows how a game server keeps a live card on a page up to date. It sends two
// events: a player joins, and then the server goes offline.
//
// With LH_INGEST_URL and LH_INGEST_SECRET set, it sends them to the service. With neither,
// it sends them to a fake in memory.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func main() {
	client, err := newIngestClient()
	if err != nil {
		log.Fatal(err)
	}

	// An event's Name fires push rules, and its Data fills in their text.
	playerJoined := linkharbor.Event{
		Name: "player.joined",
		Data: map[string]any{"player": "player1"},
		State: linkharbor.GameServer{
			Name:       "Survival",
			Online:     true,
			Players:    []string{"player1"},
			PlayersMax: 20,
		},
	}

	// A State replaces the whole card. This one leaves out Online and Players, so the card
	// shows a server that is offline and empty.
	serverOffline := linkharbor.Event{
		Name:  "server.offline",
		State: linkharbor.GameServer{Name: "Survival", PlayersMax: 20},
	}

	for _, event := range []linkharbor.Event{playerJoined, serverOffline} {
		reply, err := client.Send(context.Background(), event)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("sent %s as event %s\n", reply.EventType, reply.EventID)
	}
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
