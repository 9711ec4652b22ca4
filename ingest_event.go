package linkharbor

import (
	"cmp"
	"fmt"

	"strings"

	"github.com/linkharbor/linkharbor/internal/ingestbody"
)

// Event is one message to an ingest URL. It needs a Name, a State or both.
//
// Limits count characters. Display text and player lists are cut to fit. What
// cutting would corrupt, or the server would drop, is refused with [ErrValidation].
type Event struct {
	// Name, such as "player.joined", fires push rules. Up to 80 characters.
	Name string
	// ID makes a repeat harmless. Up to 255 characters; a random one if empty,
	// which [EventID] gets from an error.
	ID string
	// Data has up to 40 keys, with scalars or lists of scalars. Text is cut at 500
	// characters, but a URL that long is refused.
	Data map[string]any
	// State replaces the whole card on the page.
	State Card
}

// encode needs an ID.
func (e Event) encode() ([]byte, error) {
	const maxBodyBytes = 64 << 10
	f := ingestbody.New("")
	f.Exact("event", e.Name, 80)
	f.Exact("event_id", e.ID, 255)
	if len(e.Data) > 0 {
		f.Nest("data", ingestbody.Data(e.Data))
	}
	if !isNil(e.State) {
		f.Nest("state", e.State.fields())
	} else if strings.TrimSpace(e.Name) == "" {
		f.Refuse("event", "or state must be given")
	}
	body, err := f.Encode()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrValidation, err)
	}
	if len(body) > maxBodyBytes {
		return nil, fmt.Errorf("%w: data makes the body %d bytes, and the limit is 64 KB", ErrTooLarge, len(body))
	}
	return body, nil
}

// withoutState has the name that the server would have given the whole event.
func (e Event) withoutState() Event {
	e.Name, e.State = cmp.Or(strings.TrimSpace(e.Name), "state.updated"), nil
	return e
}

// Card is the live state shown on a page: a [GameServer] or a [StatusCard].
type Card interface {
	fields() *ingestbody.Fields
}

// GameServer is a card for a game server. Its zero value is offline and empty.
type GameServer struct {
	Name   string // cut at 80
	Online bool
	// PlayersOnline is always sent. If it is 0, the length of Players stands for it.
	PlayersOnline int
	PlayersMax    int      // left out if 0
	Players       []string // cut at 50 names of 32; blank ones do not count
	Version       string   // cut at 40
	Map           string   // cut at 80
	Game          string   // cut at 60
	Address       string   // up to 120
	Description   string   // cut at 200
	ImageURL, URL string   // http or https, up to 512
	CTA           string   // the button's text; cut at 40
}

// StatusCard is a card for the status of anything.
type StatusCard struct {
	Title         string // cut at 80
	State         Status // left out if empty
	Label, Value  string // cut at 40
	Text          string // cut at 200
	ImageURL, URL string // http or https, up to 512
	CTA           string // the button's text; cut at 40
}

// Status is the state that a [StatusCard] shows.
type Status string

// The states that the server knows.
const (
	StatusOnline      Status = "online"
	StatusOffline     Status = "offline"
	StatusBusy        Status = "busy"
	StatusAway        Status = "away"
	StatusMaintenance Status = "maintenance"
	StatusUnknown     Status = "unknown"
)

func cardFields(kind, imageURL, url, cta string) *ingestbody.Fields {
	f := ingestbody.New("state")
	f.Set("type", kind)
	f.Link("image_url", imageURL)
	f.Link("url", url)
	f.Text("cta", cta, 40)
	return f
}

func (g GameServer) fields() *ingestbody.Fields {
	const maxPlayers, maxPlayerName = 50, 32
	f := cardFields("game_server", g.ImageURL, g.URL, g.CTA)
	players := ingestbody.Names(g.Players, maxPlayerName)
	// Left out, the server would take these as true, and as the length of the cut list.
	f.Set("online", g.Online)
	f.Set("players_online", cmp.Or(g.PlayersOnline, len(players)))
	if g.PlayersOnline < 0 {
		f.Refuse("players_online", "is negative")
	}
	if g.PlayersMax < 0 {
		f.Refuse("players_max", "is negative")
	} else if g.PlayersMax > 0 {
		f.Set("players_max", g.PlayersMax)
	}
	if len(players) > 0 {
		f.Set("players", players[:min(len(players), maxPlayers)])
	}
	f.Text("name", g.Name, 80)
	f.Text("version", g.Version, 40)
	f.Text("map", g.Map, 80)
	f.Text("game", g.Game, 60)
	f.Exact("address", g.Address, 120)
	f.Text("description", g.Description, 200)
	return f
}

func (s StatusCard) fields() *ingestbody.Fields {
	f := cardFields("status", s.ImageURL, s.URL, s.CTA)
	switch state := Status(strings.ToLower(strings.TrimSpace(string(s.State)))); state {
	case "":
	case StatusOnline, StatusOffline, StatusBusy, StatusAway, StatusMaintenance, StatusUnknown:
		f.Set("state", state)
	default:
		f.Refuse("state", "must be online, offline, busy, away, maintenance or unknown")
	}
	f.Text("title", s.Title, 80)
	f.Text("label", s.Label, 40)
	f.Text("value", s.Value, 40)
	f.Text("text", s.Text, 200)
	return f
}
