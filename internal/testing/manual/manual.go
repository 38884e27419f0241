// Package manual checks the Go code in a manual's pages against today's library.
package manual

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

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

// known are the packages that a block may use without importing them.
var known = strings.Fields(`
	bufio bytes context embed encoding/json errors expvar fmt image io io/fs log log/slog maps math
	net/http os path/filepath runtime slices strings sync sync/atomic testing time
	github.com/ndtorch/ndtorch/arrayio github.com/ndtorch/ndtorch/engine github.com/ndtorch/ndtorch/model
	github.com/ndtorch/ndtorch/ndarray github.com/ndtorch/ndtorch/ndtest github.com/ndtorch/ndtorch/threads
	github.com/ndtorch/ndtorch/hub github.com/ndtorch/ndtorch/pipeline github.com/ndtorch/ndtorch/tokenizer
	github.com/ndtorch/ndtorch/generate github.com/ndtorch/ndtorch/serve github.com/ndtorch/ndtorch/vision github.com/ndtorch/ndtorch/audio`)

var goBlock = regexp.MustCompile("(?ms)^ *```go\n(.*?)^ *```")

// A Block is fenced Go code. Its position is written as PAGE:LINE.
type Block struct{ Position, Code string }

// GoBlocks returns those in a page's text.
func GoBlocks(page, text string) (blocks []Block) {
	for _, at := range goBlock.FindAllStringSubmatchIndex(text, -1) {
		line := strings.Count(text[:at[2]], "\n") + 1
		blocks = append(blocks, Block{fmt.Sprintf("%s:%d", page, line), text[at[2]:at[3]]})
	}
	return blocks
}

// A Checker type-checks blocks.
type Checker struct {
	files    *token.FileSet
	importer types.Importer
}

// NewChecker returns one that finds a package in any of the repository's modules.
func NewChecker() Checker {
	testenv.DependOnSources()
	var modules []string
	for _, pattern := range []string{"go.mod", "*/go.mod", "examples/*/go.mod"} {
		matches, _ := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		modules = append(modules, matches...)
	}
	files := token.NewFileSet()
	return Checker{files, importer.ForCompiler(files, "gc", func(pkg string) (io.ReadCloser, error) {
		for _, module := range modules {
			list := exec.Command("go", "list", "-C", filepath.Dir(module), "-export", "-f", "{{.Export}}", pkg)
			if out, err := list.Output(); err == nil {
				return os.Open(strings.TrimSpace(string(out)))
			}
		}
		return nil, errors.New("no module here can build it")
	})}
}

// Check returns the errors in a block: a whole file, declarations, or statements
// in a function that has ctx and m and returns an error. Only a whole file must
// use all that it declares.
func (c Checker) Check(b Block) (problems []string) {
	block := "//line " + b.Position + "\n" + b.Code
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

func (c Checker) parseFragment(code string) (*ast.File, error) {
	header := "package block\n"
	for _, pkg := range known {
		if strings.Contains(code, path.Base(pkg)+".") && !strings.Contains(code, `"`+pkg+`"`) {
			header += fmt.Sprintf("import %q\n", pkg)
		}
	}
	return parser.ParseFile(c.files, "", header+code, 0)
}
