package linkharbor

import (
	"strings"

	"github.com/linkharbor/linkharbor/internal/card"
)

// Card is the live state that a page shows: a [GameServer] or a [StatusCard]. It is sent as the
// State of an [Event], or given to [LiveCard.Set].
//
// Text loses the spaces around it, and is left out if it is then empty. Limits count characters.
// Where a field is not said to be cut, a value that breaks its rule is refused with [ErrValidation].
type Card interface {
	fields() *card.Fields
}

// newCardFields begins the JSON object of a card, with the fields that every kind of card has.
func newCardFields(kind, imageURL, url, cta string) *card.Fields {
	fields := card.NewFields("state")
	fields.Set("type", kind)
	fields.Link("image_url", imageURL)
	fields.Link("url", url)
	fields.Text("cta", cta, 40)
	return fields
}

// GameServer is a [Card] for a game server. The zero value is a server that is offline and empty.
type GameServer struct {
	// Name is the server's name. It is cut at 80 characters.
	Name string

	// Online says whether the server is up.
	Online bool

	// PlayersOnline is how many are playing. If it is 0, the number of names in Players is sent,
	// counted before that list is cut. It must not be negative.
	PlayersOnline int

	// PlayersMax is how many can play. It is left out if it is 0, and must not be negative.
	PlayersMax int

	// Players holds the players' names. Blank and repeated ones are dropped. The list is cut at
	// 50 names, and each name at 32 characters.
	Players []string

	// Version is the version of the game or server. It is cut at 40 characters.
	Version string

	// Map is the map that is being played. It is cut at 80 characters.
	Map string

	// Game is the game's name. It is cut at 60 characters.
	Game string

	// Address is where players connect. It may have up to 120 characters.
	Address string

	// Description is free text. It is cut at 200 characters.
	Description string

	// ImageURL is the card's picture. It must be an http or https URL of up to 512 characters.
	ImageURL string

	// URL is the card's link. It must be an http or https URL of up to 512 characters.
	URL string

	// CTA is the text of the card's button. It is cut at 40 characters.
	CTA string
}

func (g GameServer) fields() *card.Fields {
	fields := newCardFields("game_server", g.ImageURL, g.URL, g.CTA)

	// This is always sent, because the server takes a missing "online" for true.
	fields.Set("online", g.Online)
	g.addPlayersTo(fields)

	fields.Text("name", g.Name, 80)
	fields.Text("version", g.Version, 40)
	fields.Text("map", g.Map, 80)
	fields.Text("game", g.Game, 60)
	fields.Exact("address", g.Address, 120)
	fields.Text("description", g.Description, 200)
	return fields
}

// addPlayersTo adds the counts of players and their names to fields.
func (g GameServer) addPlayersTo(fields *card.Fields) {
	const (
		maxNames      = 50
		maxNameLength = 32
	)

	if g.PlayersOnline < 0 {
		fields.Refuse("players_online", "is negative")
	}
	if g.PlayersMax < 0 {
		fields.Refuse("players_max", "is negative")
	}

	names, count := card.Names(g.Players, maxNames, maxNameLength)

	// The count is always sent. Without it the server would count the names, which may have been cut.
	playersOnline := g.PlayersOnline
	if playersOnline == 0 {
		playersOnline = count
	}
	fields.Set("players_online", playersOnline)

	if g.PlayersMax > 0 {
		fields.Set("players_max", g.PlayersMax)
	}

	if len(names) > 0 {
		fields.Set("players", names)
	}
}

// StatusCard is a [Card] for the status of anything.
type StatusCard struct {
	// Title is the card's heading. It is cut at 80 characters.
	Title string

	// State is one of the [Status] constants, in upper or lower case. It is left out if it is empty.
	State Status

	// Label is a short caption. It is cut at 40 characters.
	Label string

	// Value is a short value to show, such as a count. It is cut at 40 characters.
	Value string

	// Text is free text. It is cut at 200 characters.
	Text string

	// ImageURL is the card's picture. It must be an http or https URL of up to 512 characters.
	ImageURL string

	// URL is the card's link. It must be an http or https URL of up to 512 characters.
	URL string

	// CTA is the text of the card's button. It is cut at 40 characters.
	CTA string
}

func (s StatusCard) fields() *card.Fields {
	fields := newCardFields("status", s.ImageURL, s.URL, s.CTA)

	state := s.State.normalized()
	if state.isKnown() {
		fields.Set("state", state)
	} else if state != "" {
		fields.Refuse("state", "must be online, offline, busy, away, maintenance or unknown")
	}

	fields.Text("title", s.Title, 80)
	fields.Text("label", s.Label, 40)
	fields.Text("value", s.Value, 40)
	fields.Text("text", s.Text, 200)
	return fields
}

// Status is the state that a [StatusCard] shows.
type Status string

// These are the states that the server knows. Any other is refused with [ErrValidation].
const (
	StatusOnline      Status = "online"
	StatusOffline     Status = "offline"
	StatusBusy        Status = "busy"
	StatusAway        Status = "away"
	StatusMaintenance Status = "maintenance"
	StatusUnknown     Status = "unknown"
)

// normalized returns s in lower case, without the spaces around it.
func (s Status) normalized() Status {
	return Status(strings.ToLower(strings.TrimSpace(string(s))))
}

func (s Status) isKnown() bool {
	switch s {
	case StatusOnline, StatusOffline, StatusBusy, StatusAway, StatusMaintenance, StatusUnknown:
		return true
	default:
		return false
	}
}
