package linkharbortest

import (
	"net/http"
	"slices"
	"testing"

	"github.com/linkharbor/linkharbor"
)

// Start returns a new [Server], and a client of it that has opts, as from [Server.Client].
// It fails the test if an option is invalid. Nothing needs to be closed afterwards.
func Start(tb testing.TB, opts ...linkharbor.Option) (*Server, *linkharbor.Client) {
	tb.Helper()

	server := New()
	client, err := server.Client(opts...)
	if err != nil {
		tb.Fatal(err)
	}
	return server, client
}

// Client returns a new client of the workspace, which reaches the Server in memory. The
// client has the key [KeyID], unless opts give it a credential. The error is that of
// [linkharbor.NewClient], for an invalid option.
func (s *Server) Client(opts ...linkharbor.Option) (*linkharbor.Client, error) {
	defaultKey := []linkharbor.Option{linkharbor.WithAPIKey(KeyID, KeySecret)}
	connection := []linkharbor.Option{
		linkharbor.WithBaseURL(BaseURL),
		linkharbor.WithHTTPClient(&http.Client{Transport: s.Transport()}),
	}

	client, err := linkharbor.NewClient(slices.Concat(defaultKey, connection, opts)...)
	if err == nil {
		return client, nil
	}

	// NewClient refuses two kinds of credential at once. We cannot look inside opts to see
	// whether they hold one, so try without the default key. Any other mistake fails again.
	return linkharbor.NewClient(slices.Concat(connection, opts)...)
}

// IngestClient returns a new ingest client, which reaches the Server in memory with
// [IngestPath] and [IngestSecret]. The error is that of [linkharbor.NewIngestClient], for
// an invalid option.
func (s *Server) IngestClient(opts ...linkharbor.Option) (*linkharbor.IngestClient, error) {
	connection := []linkharbor.Option{
		linkharbor.WithIngest(BaseURL+IngestPath, IngestSecret),
		linkharbor.WithHTTPClient(&http.Client{Transport: s.Transport()}),
	}
	return linkharbor.NewIngestClient(slices.Concat(connection, opts)...)
}
