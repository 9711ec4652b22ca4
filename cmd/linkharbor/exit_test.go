package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/linkharbortest"
)

func TestExitCodeWhenNoConnectionIsMade(t *testing.T) {
	for failure, want := range map[error]int{
		&net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}:  exitLater,
		&net.OpError{Op: "dial", Err: &net.DNSError{IsTemporary: true}}: exitLater,
		&tls.CertificateVerificationError{Err: assert.AnError}:          exitFailed,
	} {
		synctest.Test(t, func(t *testing.T) {
			dial := func(context.Context, string, string) (net.Conn, error) { return nil, failure }
			client, err := linkharbor.NewClient(
				linkharbor.WithBaseURL(linkharbortest.BaseURL),
				linkharbor.WithAPIKey(linkharbortest.KeyID, linkharbortest.KeySecret),
				linkharbor.WithHTTPClient(&http.Client{Transport: &http.Transport{DialContext: dial}}),
			)
			require.NoError(t, err)

			_, err = client.ListPages(t.Context())
			assert.Equal(t, want, exitCodeOf(err), "%v", err)
		})
	}
}
