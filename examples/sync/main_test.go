package main

import (
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

// serveFake points the environment at a fake on loopback, and returns it with a file of rows.
func serveFake(t *testing.T) (fake *linkharbortest.Server, fileName string) {
	fake = linkharbortest.New()
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)

	t.Setenv("LH_BASE_URL", server.URL)
	t.Setenv("LH_KEY_ID", linkharbortest.KeyID)
	t.Setenv("LH_KEY_SECRET", linkharbortest.KeySecret)

	fileName = filepath.Join(t.TempDir(), "rows.json")
	require.NoError(t, os.WriteFile(fileName, []byte(firstNight), 0o600))
	return fake, fileName
}

func TestTheDemoLeavesTheAccountAlone(t *testing.T) {
	account, _ := serveFake(t)
	var out strings.Builder

	require.NoError(t, run(t.Context(), &out, nil))

	assert.Regexp(t, `(?s)3 to create.*1 to create, 1 to update, 1 to delete.*0 to create, 0 to update, 0 to delete`, out.String())
	assert.Empty(t, account.Requests())
}

func TestTheFlagsReachTheSync(t *testing.T) {
	fake, fileName := serveFake(t)
	collection := fake.AddCollection("/v1/mine")

	require.NoError(t, run(t.Context(), io.Discard, []string{"-path", "/v1/mine", "-dry-run", fileName}))
	assert.Empty(t, collection.Items())

	require.NoError(t, run(t.Context(), io.Discard, []string{"-path", " /v1/mine/ ", "-key", "title", fileName}))
	assert.Len(t, collection.Items(), 3)

	require.NoError(t, os.WriteFile(fileName, []byte("[]"), 0o600))
	require.NoError(t, run(t.Context(), io.Discard, []string{"-path", "/v1/mine", "-allow-mass-delete", fileName}))
	assert.Len(t, collection.Items(), 3)

	require.NoError(t, run(t.Context(), io.Discard, []string{"-path", "/v1/mine", "-delete", "-allow-mass-delete", fileName}))
	assert.Empty(t, collection.Items())
}

func TestNoPathIsGuessedAndNoKeyIsMadeUp(t *testing.T) {
	fake, fileName := serveFake(t)

	assert.ErrorContains(t, run(t.Context(), io.Discard, []string{fileName}), "-path")
	assert.ErrorContains(t, run(t.Context(), io.Discard, []string{"-path", "/v1/a?b=1", fileName}), "plain path")
	assert.ErrorContains(t, run(t.Context(), io.Discard, []string{"-path", "/v1/a", fileName, "-dry-run"}), "flags and then")

	t.Setenv("LH_KEY_ID", "")
	t.Setenv("LH_KEY_SECRET", "")
	assert.ErrorContains(t, run(t.Context(), io.Discard, []string{"-path", "/v1/a", fileName}), "LH_KEY_ID")

	assert.Empty(t, fake.Requests())
}

// manualsRecipe returns the file and the arguments of each run in the script of docs/sync.md.
func manualsRecipe(t *testing.T) (file string, runs [][]string) {
	manual, err := os.ReadFile(filepath.Join("..", "..", "docs", "sync.md"))
	require.NoError(t, err)

	for line := range strings.Lines(string(manual)) {
		if quoted, isFile := strings.CutPrefix(line, "echo '"); isFile {
			file, _, _ = strings.Cut(quoted, "'")
		}
		if args, isRun := strings.CutPrefix(line, "go run ./examples/sync "); isRun {
			args, _, _ = strings.Cut(args, "#")
			runs = append(runs, strings.Fields(args))
		}
	}
	return file, runs
}

func TestTheManualsRecipeRecoversFromALostReplyAndDeletesLast(t *testing.T) {
	file, runs := manualsRecipe(t)
	require.Len(t, runs, 3)
	dryRun, plainRun, deletingRun := runs[0], runs[1], runs[2]

	fake, fileName := serveFake(t)
	collection := fake.AddCollection("/v1/example")
	t.Chdir(filepath.Dir(fileName))

	require.NoError(t, os.WriteFile(fileName, []byte(`[{"slug": "menu"}, {"slug": "old"}]`), 0o600))
	require.NoError(t, run(t.Context(), io.Discard, plainRun))
	require.NoError(t, os.WriteFile(fileName, []byte(file), 0o600))

	require.NoError(t, run(t.Context(), io.Discard, dryRun))
	assert.ElementsMatch(t, []string{"menu", "old"}, slugsIn(t, collection))

	fake.Inject(linkharbortest.Fault{Method: "POST", AfterHandling: true})
	require.ErrorContains(t, run(t.Context(), io.Discard, deletingRun), "run again")
	require.NoError(t, run(t.Context(), io.Discard, plainRun))
	assert.ElementsMatch(t, []string{"menu", "old", "map"}, slugsIn(t, collection))

	require.NoError(t, run(t.Context(), io.Discard, deletingRun))
	assert.ElementsMatch(t, []string{"menu", "map"}, slugsIn(t, collection))
}
