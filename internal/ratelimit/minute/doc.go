// Package minute models one of the server's per-minute counters, and says when the next
// request may go. It reads no clock and takes no lock.
//
// # What is known
//
// The counter allows a limit of requests in each window, which is a whole minute of the
// server's clock. All programs of a workspace draw on it. Each reply brings a reading:
// the Remaining of that moment. From the readings come:
//
//   - the room: the lowest Remaining, less our requests that it may not include (window.go);
//   - what others spend: whatever Remaining loses beyond our own requests (others.go).
//     Others are steady if they call at some rate, and eager if they take what they can.
//     The crowd is what they spend between two of our readings.
//
// # What makes a request wait
//
// [Model.Judge] asks these questions in order. Every wait has a cause and an end.
//
//  1. Has a 429 ordered a wait? Then nothing goes.
//  2. Is the room gone? Then wait for the next window. An urgent call is asked no more.
//  3. Is a window just beginning, or a burst, which is a run of calls after a rest? Then
//     one request, the probe, goes first to read the counter, and the rest wait a second
//     at most (probe.go).
//  4. Is this a light caller, which is idle most of the time (savings.go), or a light program of
//     the proxy? Then it goes, or waits a second at most if the room is nearly gone.
//  5. Is the room so small that others may take it before our request arrives? Then leave it.
//  6. Is the room below the line? The line is what we hold back for others. It falls to
//     nothing as the window ends, so the whole limit still gets spent. Beside steady
//     users it is a forecast of their need. Beside other jobs it is an even pace, or a
//     third of the limit while all of them race (allowance.go).
//  7. Is less than half of the limit left? Then the brake keeps a gap between requests.
//
// If the counter may have more room than the model shows, a request goes within a few seconds anyway, to find
// out (hints.go).
//
// # Limits
//
// Behind a limiter whose window is not the server's minute, calls get through at the cost of a few
// 429s. If its window is longer than a minute, it must give a Retry-After, or calls run out of retries.
//
// Several jobs that race can hide a steady program that needs over a third of the limit, and
// that program is then refused. A reserve leaves it a share.
//
// # An example
//
// The limit is 600. A job has run for some minutes beside a program that makes 100
// requests a minute. At second 30, a reply says that 120 remain, and two of our requests
// are in flight, so the room is 118.
//
// The forecast holds back 1.1 times the other's rate, and about 20 a minute for programs
// that have not shown yet: 130 a minute, or 65 for the half minute that is left. Chance
// could bring more, so it adds four standard deviations of the 50 requests expected:
// 4·√50, or 28. The line is at 93. The room is above it, so the request goes, once the
// brake's gap of about 15 ms has passed.
//
// Twenty-five requests later the room is down to the line. From then on the line falls by
// about 2.6 a second, of which the other program takes 1.7 and our job the rest. At second
// 60 both the line and the room reach 0, and the next window begins with a probe.
package minute
