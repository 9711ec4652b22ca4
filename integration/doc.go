// Package integration holds the tests that use the SDK as a program would, through its exported API alone.
// It has no code of its own.
//
// Most of the tests run a whole client against the fake service of package linkharbortest, in the virtual time of
// testing/synctest. Those that need real connections start their servers on loopback. The test behind nginx is
// skipped where nginx is not installed.
//
// The SDK's main promises are in client_test.go in the root, and are not repeated here. The tests of a single
// stage are beside that stage, in internal/call.
package integration
