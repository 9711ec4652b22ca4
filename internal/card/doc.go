// Package card holds what is particular to ingest: the body of an event, the order of a card's
// states, and the live card. It sends nothing itself.
//
// # The body (body*.go)
//
// It is not known whether the server cuts or refuses a value that is too long, so none is sent. Text
// that is only for display is cut to fit. A value that cutting would corrupt, such as an id or a URL,
// is refused with an error that names its field. All limits are in characters, not bytes. The caller
// adds values to a [Fields] one by one, and [Fields.Encode] reports the first problem at the end.
//
// # The order of states
//
// The state that was given last is the one that stays on the page, however the requests that carry
// states are delayed or repeated. An [Order] numbers each state when it is given, by Send or by Set,
// and keeps a [Record] of the newest and of the one that has landed. Each attempt of an [Event] asks
// the order for a [Flight], which is a request under way with a state. There are two rules:
//
//   - A request leaves with the newest state, whichever state its own call was given. So a call
//     that was delayed cannot bring back an old one, and it does not matter which call gets through.
//   - A request does not leave while one with an older state is under way, since that one might
//     arrive after it. The older one is cancelled if it takes too long.
//
// # The live card (live_*.go)
//
// A [Sender] watches an Order. When the page is behind the newest state, or a heartbeat is due, it
// makes one call through the function that it was given. Its schedule reads the [Outcome], and says
// when the next call is due: soon after a success, and later with each failure in a row.
//
// A [Loop] runs the sender on a goroutine, and a [Reporter] passes its failures to the user without
// holding it up. To close a card, end the loop and then call [Sender.DeliverLast].
package card
