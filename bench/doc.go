// Package bench measures the SDK beside other clients. It is all tests, as virtual
// time needs a *testing.T; README.md has the commands and the results.
package bench
