package bench

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// snippetScope declares what the manual's snippets take for granted.
const snippetScope = `package manual
import ("bytes"; "context"; "database/sql"; "errors"; "fmt"; "log"; "log/slog"; "mime/multipart"; "net/http"; "os"; "os/signal"
	"sync"; "syscall"; "sync/atomic"; "testing"; "testing/synctest"; "time"
	"github.com/go-resty/resty/v2"; "github.com/redis/go-redis/v9"
	"github.com/linkharbor/linkharbor"; "github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"; "github.com/linkharbor/linkharbor/linkharbortest")
type Row struct{ ID string }
var (
	ctx context.Context; err error; t *testing.T; w http.ResponseWriter; r *http.Request; db *sql.DB; rdb *redis.Client
	client *linkharbor.Client; clients []*linkharbor.Client; fake *linkharbortest.Server
	path, id, name, keyID, keySecret string; names []string; row, in, out Row; rows []Row
	create, importRow func(context.Context, Row) error; runImport func(*linkharbor.Client)
	current atomic.Pointer[struct{ id, secret string }]
)
`

// scopeOf returns what the snippets of one page take for granted.
func scopeOf(page string) string {
	if filepath.Base(page) == "ingest.md" {
		return strings.Replace(snippetScope, "client *linkharbor.Client", "client *linkharbor.IngestClient", 1)
	}
	return snippetScope
}

// This lives here because the snippets need Redis and resty.
func TestTheManualsSnippetsCompile(t *testing.T) {
	exports, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-test", "-f", "{{.ImportPath}} {{.Export}}",
		".", "database/sql", "os/signal", "github.com/linkharbor/linkharbor/bulk").Output()
	require.NoError(t, err)
	files := token.NewFileSet()
	imports := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		_, rest, _ := strings.Cut("\n"+string(exports), "\n"+path+" ")
		export, _, _ := strings.Cut(rest, "\n")
		return os.Open(export)
	})
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	checked := 0
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			snippet := match[1]
			if strings.Contains(snippet, "otelharbor.") {
				continue // not a dependency of this module; its own example has that line
			}
			if checked++; !strings.HasPrefix(snippet, "func ") {
				snippet = "func _() {\n" + snippet + "}"
			}
			file, err := parser.ParseFile(files, page, scopeOf(page)+snippet, 0)
			require.NoError(t, err, snippet)
			config := types.Config{Importer: imports, Error: func(err error) { assert.ErrorContains(t, err, "not used", snippet) }}
			_, _ = config.Check("manual", files, []*ast.File{file}, nil) // each error has been looked at
		}
	}
	assert.Greater(t, checked, 20)
}
