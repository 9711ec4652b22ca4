// Ingest reports a player joining, and then the server going offline. It sends to
// LH_INGEST_URL with LH_INGEST_SECRET; with neither set, to a fake.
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
	newClient := linkharbor.NewIngestClient
	if strings.TrimSpace(os.Getenv("LH_INGEST_URL")+os.Getenv("LH_INGEST_SECRET")) == "" {
		fmt.Println("LH_INGEST_URL and LH_INGEST_SECRET are not set: using the fake service")
		newClient = linkharbortest.New().IngestClient
	}
	client, err := newClient()
	if err != nil {
		log.Fatal(err)
	}
	for _, event := range []linkharbor.Event{
		{
			Name:  "player.joined",
			Data:  map[string]any{"player": "player1"},
			State: linkharbor.GameServer{Name: "Survival", Online: true, Players: []string{"player1"}, PlayersMax: 20},
		},
		{
			Name:  "server.offline",
			State: linkharbor.GameServer{Name: "Survival", PlayersMax: 20},
		},
	} {
		reply, err := client.Send(context.Background(), event)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("sent %s as event %s\n", reply.EventType, reply.EventID)
	}
}
