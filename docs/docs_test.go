// Package docs_test checks the manual: its Go code compiles, and its links lead somewhere.
package docs_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pkg/errors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// known are the packages that a block may use without importing them.
var known = strings.Fields(`
	bufio bytes context embed encoding/json errors expvar fmt image io io/fs log log/slog maps math
	net/http os path/filepath runtime slices strings sync sync/atomic testing time
	github.com/ndtorch/ndtorch/arrayio github.com/ndtorch/ndtorch/engine github.com/ndtorch/ndtorch/model
	github.com/ndtorch/ndtorch/ndarray github.com/ndtorch/ndtorch/ndtest github.com/ndtorch/ndtorch/threads
	github.com/ndtorch/ndtorch/hub github.com/ndtorch/ndtorch/pipeline github.com/ndtorch/ndtorch/tokenizer
	github.com/ndtorch/ndtorch/generate github.com/ndtorch/ndtorch/vision`)

var (
	goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")
	anyCode = regexp.MustCompile("(?ms)^ *```.*?^ *```|`[^`\n]*`")
	link    = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
)

func glob(t *testing.T, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		matches, err := filepath.Glob(pattern)
		require.NoError(t, err)
		paths = append(paths, matches...)
	}
	return paths
}

func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, page := range glob(t, "*.md", "../*.md", "../*/README.md", "../examples/*/README.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		texts[page] = string(text)
	}
	require.NotEmpty(t, texts)
	return texts
}

func TestGoBlocksCompile(t *testing.T) {
	c := newChecker(t)
	for page, text := range pages(t) {
		for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
			line := strings.Count(text[:at[2]], "\n") + 1
			assert.Empty(t, c.check(fmt.Sprintf("%s:%d", page, line), text[at[2]:at[3]]))
		}
	}
}

func TestTheCheckerFindsMistakes(t *testing.T) {
	c := newChecker(t)
	assert.Empty(t, c.check("page:1", "a := m.Zeros(ndarray.Float32, 3)\n"))
	assert.NotEmpty(t, c.check("page:1", "a := m.Zeros(3, 4)\n"))
	assert.NotEmpty(t, c.check("page:1", "func f() { engine.Stop() }\n"))
	assert.NotEmpty(t, c.check("page:1", "package main\nimport \"os\"\nfunc main() {}\n"))
}

func TestLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(anyCode.ReplaceAllString(text, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), match[1]))
			assert.NoError(t, err, "a link in %s", page)
		}
	}
}

type checker struct {
	files    *token.FileSet
	importer types.Importer
}

func newChecker(t *testing.T) checker {
	testenv.DependOnSources()
	modules := glob(t, "../go.mod", "../*/go.mod", "../examples/*/go.mod")
	files := token.NewFileSet()
	return checker{files, importer.ForCompiler(files, "gc", func(pkg string) (io.ReadCloser, error) {
		for _, module := range modules {
			list := exec.Command("go", "list", "-C", filepath.Dir(module), "-export", "-f", "{{.Export}}", pkg)
			if out, err := list.Output(); err == nil {
				return os.Open(strings.TrimSpace(string(out)))
			}
		}
		return nil, errors.New("no module here can build it")
	})}
}

// check returns the errors in a block: a whole file, declarations, or statements
// in a function that has ctx and m and returns an error. Only a whole file must
// use all that it declares.
func (c checker) check(position, block string) (problems []string) {
	block = "//line " + position + "\n" + block
	file, err := parser.ParseFile(c.files, "", block, 0)
	whole := err == nil
	if !whole {
		file, err = c.parseFragment(block)
	}
	if err != nil {
		function := "func _(ctx context.Context, m *ndarray.NDManager) error {\n{\n" + block + "}\nreturn nil\n}\n"
		file, err = c.parseFragment(function)
	}
	if err != nil {
		return []string{err.Error()}
	}
	config := types.Config{Importer: c.importer, Error: func(err error) {
		if whole || !strings.Contains(err.Error(), "and not used") {
			problems = append(problems, err.Error())
		}
	}}
	_, _ = config.Check("block", c.files, []*ast.File{file}, nil) // errors arrive through config.Error
	return problems
}

func (c checker) parseFragment(code string) (*ast.File, error) {
	header := "package block\n"
	for _, pkg := range known {
		if strings.Contains(code, path.Base(pkg)+".") && !strings.Contains(code, `"`+pkg+`"`) {
			header += fmt.Sprintf("import %q\n", pkg)
		}
	}
	return parser.ParseFile(c.files, "", header+code, 0)
}
