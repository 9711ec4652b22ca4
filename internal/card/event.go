package card

// DefaultEventName is the name that the server gives to an event that has only a state.
const DefaultEventName = "state.updated"

// Event is what the client has to remember of an ingest event that has a state, across the event's attempts.
type Event struct {
	// Number is that of the event's own state; see Order.
	Number uint64

	// Fields holds the rest of the event's body.
	Fields *Fields

	// HasRandomID says that no other event can have had this event's id.
	HasRandomID bool

	// HasOnlyState says that the event need not be sent if another request delivers the state.
	HasOnlyState bool

	// IsLive says that the event is a LiveCard's. LandingsBefore is then the serial of the last
	// landing before the event was made, since a heartbeat's state has landed already.
	IsLive         bool
	LandingsBefore uint64

	// IsHeartbeat says that the event's own state was on the page when the event was made.
	IsHeartbeat bool

	// These are about the attempts so far. An attempt that carried no state counts as number 0.
	hasLeft       bool
	oldestCarried uint64
	LastCarried   uint64
}

// NoteCarried records that an attempt carries the state with that number, or none if it is 0.
func (e *Event) NoteCarried(number uint64) {
	if !e.hasLeft || number < e.oldestCarried {
		e.oldestCarried = number
	}
	e.hasLeft = true
	e.LastCarried = number
}

// LandedNumber returns the number of the state that reply shows to have landed, or 0 if it shows
// none.
func (e *Event) LandedNumber(reply Reply) uint64 {
	if !reply.Duplicate {
		return e.LastCarried
	}

	// This attempt changed nothing. An earlier one landed, and it is not known which.
	if e.HasRandomID {
		return e.oldestCarried
	}

	// The server may know the id from another call, which had any state or none.
	return 0
}

// IsSettledBy reports whether landed leaves nothing for the event to do.
func (e *Event) IsSettledBy(landed Landing) bool {
	if !e.HasOnlyState || landed.Number < e.Number {
		return false
	}
	if landed.Number > e.Number {
		return true
	}
	if e.IsLive {
		return landed.Serial > e.LandingsBefore
	}

	// Another call carried this very state. Its event stands for this one only if it has the same
	// name, since a push rule may be waiting for that name.
	return landed.Reply.EventType == DefaultEventName
}
