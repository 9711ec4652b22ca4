// Package cardstate sees to it that the state of a card which was given last is the one that stays on
// the page, however the requests that carry states are delayed or repeated.
//
// An [Order] numbers each state when it is given, by Send or by Set, and keeps a [Record] of the newest
// and of the one that has landed. Each attempt of an [Event] asks the order for a [Flight], which is a
// request under way with a state. There are two rules:
//
//   - A request leaves with the newest state, whichever state its own call was given. So a call
//     that was delayed cannot bring back an old one, and it does not matter which call gets through.
//   - A request does not leave while one with an older state is under way, since that one might
//     arrive after it. The older one is cancelled if it takes too long.
//
// The package sends nothing itself.
package cardstate
