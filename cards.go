package linkharbor

import (
	"cmp"
	"strings"

	"github.com/linkharbor/linkharbor/internal/wire"
)

// Card is the live state shown on a page: a [GameServer] or a [StatusCard].
type Card interface {
	fields() *fields
}

// GameServer is a card for a game server. Its zero value is offline and empty.
type GameServer struct {
	Name   string // cut at 80
	Online bool
	// PlayersOnline is always sent. If it is 0, the length of Players stands for it.
	PlayersOnline int
	PlayersMax    int      // left out if 0
	Players       []string // cut at 50 names of 32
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

func cardFields(kind, imageURL, url, cta string) *fields {
	f := newFields("state")
	f.values["type"] = kind
	f.link("image_url", imageURL)
	f.link("url", url)
	f.text("cta", cta, 40)
	return f
}

func (g GameServer) fields() *fields {
	const maxPlayers, maxPlayerName = 50, 32
	f := cardFields("game_server", g.ImageURL, g.URL, g.CTA)
	// Left out, the server would take these as true, and as the length of the cut list.
	f.values["online"], f.values["players_online"] = g.Online, cmp.Or(g.PlayersOnline, len(g.Players))
	if g.PlayersOnline < 0 {
		f.refuse("players_online", "is negative")
	}
	if g.PlayersMax < 0 {
		f.refuse("players_max", "is negative")
	} else if g.PlayersMax > 0 {
		f.values["players_max"] = g.PlayersMax
	}
	if len(g.Players) > 0 {
		names := make([]string, min(len(g.Players), maxPlayers))
		for i := range names {
			names[i] = wire.Cut(strings.TrimSpace(g.Players[i]), maxPlayerName)
		}
		f.values["players"] = names
	}
	f.text("name", g.Name, 80)
	f.text("version", g.Version, 40)
	f.text("map", g.Map, 80)
	f.text("game", g.Game, 60)
	f.exact("address", g.Address, 120)
	f.text("description", g.Description, 200)
	return f
}

func (s StatusCard) fields() *fields {
	f := cardFields("status", s.ImageURL, s.URL, s.CTA)
	switch state := Status(strings.ToLower(strings.TrimSpace(string(s.State)))); state {
	case "":
	case StatusOnline, StatusOffline, StatusBusy, StatusAway, StatusMaintenance, StatusUnknown:
		f.values["state"] = state
	default:
		f.refuse("state", "must be online, offline, busy, away, maintenance or unknown")
	}
	f.text("title", s.Title, 80)
	f.text("label", s.Label, 40)
	f.text("value", s.Value, 40)
	f.text("text", s.Text, 200)
	return f
}
