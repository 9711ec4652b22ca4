//go:build unix

package bulk_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// actAsNobody makes the process an ordinary user until the test ends.
func actAsNobody(t *testing.T) {
	const nobody = 65534

	if os.Geteuid() != 0 {
		t.Skip("only root can make a file that another user owns")
	}

	require.NoError(t, syscall.Seteuid(nobody))
	t.Cleanup(func() { require.NoError(t, syscall.Seteuid(0)) })
}

func TestAJournalOfAnotherOwnerIsUsed(t *testing.T) {
	for name, folderMode := range map[string]os.FileMode{
		"in an open folder":                 0o755,
		"in a folder that cannot be listed": 0o711,
	} {
		t.Run(name, func(t *testing.T) {
			d := newJournalled(t)
			_, _, err := d.run("a")
			require.NoError(t, err)

			folder := filepath.Dir(d.path)
			require.NoError(t, os.Chmod(d.path, 0o666))
			require.NoError(t, os.Chmod(folder, folderMode))
			require.NoError(t, os.Chmod(filepath.Dir(folder), 0o755))
			actAsNobody(t)

			for _, want := range []string{"b", ""} {
				ran, _, err := d.run("a b")
				require.NoError(t, err)
				assert.Equal(t, want, ran)
			}
		})
	}
}
