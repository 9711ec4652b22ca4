package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	lh "github.com/linkharbor/linkharbor"
	fake "github.com/linkharbor/linkharbor/linkharbortest"
)

func BenchmarkCheckingTenThousandRows(b *testing.B) {
	client, err := lh.NewClient(lh.WithBaseURL(fake.BaseURL), lh.WithAPIKey(fake.KeyID, fake.KeySecret))
	require.NoError(b, err)
	flags := bulkFlags{journal: filepath.Join(b.TempDir(), "rows.journal")}

	for name, format := range map[string]string{
		"one path":   `{"id":%d,"method":"POST","path":"/v1/example","body":{"title":"Row %[1]d"}}` + "\n",
		"many paths": `{"id":%d,"method":"PUT","path":"/v1/example/%[1]d","body":{"title":"Row"}}` + "\n",
	} {
		var data []byte
		for i := range 10_000 {
			data = fmt.Appendf(data, format, i)
		}

		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := makePlan(flags, client, data)
				require.NoError(b, err)
			}
		})
	}
}
