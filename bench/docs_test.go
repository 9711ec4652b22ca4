package bench

import (
	"cmp"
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
import ("context"; "errors"; "fmt"; "log"; "log/slog"; "net/http"; "os"; "os/signal"; "syscall"; "testing"; "testing/synctest"; "time"
	"github.com/redis/go-redis/v9"
	"github.com/linkharbor/linkharbor"; "github.com/linkharbor/linkharbor/bulk"
	"github.com/linkharbor/linkharbor/contrib/otelharbor"
	"github.com/linkharbor/linkharbor/contrib/redisbudget"; "github.com/linkharbor/linkharbor/linkharbortest")
type Row struct{ ID, Slug string }
type Thing struct{ ID, Slug string }
var (
	ctx context.Context; t *testing.T; r *http.Request; rdb *redis.Client
	client *linkharbor.Client; fake *linkharbortest.Server; store linkharbor.TokenStore
	id, name, keyID, keySecret string; names []string; row, in, out Row; rows []Row
	importRow func(context.Context, Row) error; runImport func(*linkharbor.Client)
)
`

// scopeOf returns what the snippets of one page take for granted.
func scopeOf(page string) string {
	if filepath.Base(page) == "ingest.md" {
		return strings.Replace(snippetScope, "client *linkharbor.Client", "client *linkharbor.IngestClient", 1)
	}
	return snippetScope
}

// manualPages returns the paths of all pages.
func manualPages(t *testing.T) []string {
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	return append(pages, "../README.md", "README.md")
}

func textOf(t *testing.T, page string) string {
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// snippetsOf returns a page's code blocks in one language.
func snippetsOf(t *testing.T, page, language string) []string {
	var snippets []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(textOf(t, page), -1) {
		snippets = append(snippets, match[1])
	}
	return snippets
}

// importerOfAllModules finds the packages of the root and of both contrib modules.
func importerOfAllModules(t *testing.T, files *token.FileSet) types.Importer {
	exports := map[string]string{}

	for module, packages := range map[string][]string{
		".":                     {"-test", ".", "os/signal"},
		"../contrib/otelharbor": {".", "./examples/workspaces"},
	} {
		args := append([]string{"-C", module, "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, packages...)
		listed, err := exec.CommandContext(t.Context(), "go", args...).Output()
		require.NoError(t, err)

		for line := range strings.Lines(string(listed)) {
			path, export, _ := strings.Cut(strings.TrimSpace(line), " ")

			isTestVariant := strings.HasPrefix(export, "[")
			if !isTestVariant {
				exports[path] = export
			}
		}
	}

	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
}

// This lives here because the snippets need Redis.
func TestTheManualsSnippetsCompile(t *testing.T) {
	files := token.NewFileSet()
	imports := importerOfAllModules(t, files)

	checked := 0
	for _, page := range manualPages(t) {
		for _, snippet := range snippetsOf(t, page, "go") {
			source := snippet
			switch {
			case strings.HasPrefix(snippet, "func "):
				source = scopeOf(page) + snippet
			case !strings.HasPrefix(snippet, "package "):
				source = scopeOf(page) + "func _() {\n" + snippet + "}"
			}

			file, err := parser.ParseFile(files, page, source, 0)
			require.NoError(t, err, snippet)

			config := types.Config{Importer: imports, Error: func(err error) { assert.ErrorContains(t, err, "not used", snippet) }}
			_, _ = config.Check("manual", files, []*ast.File{file}, nil) // each error has been looked at
			checked++
		}
	}
	assert.Greater(t, checked, 15)
}

func TestTheManualsLinksResolve(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)]+)\)`)

	// A call of a generic function looks like a link.
	codeBlock := regexp.MustCompile("(?s)```.*?```")

	for _, page := range manualPages(t) {
		prose := codeBlock.ReplaceAllString(textOf(t, page), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			if strings.HasPrefix(match[1], "https://") {
				continue
			}

			file, anchor, hasAnchor := strings.Cut(match[1], "#")
			target := filepath.Join(filepath.Dir(page), cmp.Or(file, filepath.Base(page)))

			_, err := os.Stat(target)
			if assert.NoError(t, err, page) && hasAnchor {
				assert.Contains(t, anchorsOf(t, target), anchor, "%s links to %s", page, match[1])
			}
		}
	}
}

// anchorsOf returns the anchors that a page's headings get.
func anchorsOf(t *testing.T, page string) []string {
	punctuation := regexp.MustCompile(`[^a-z0-9 _-]`)

	var anchors []string
	for _, match := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(textOf(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
