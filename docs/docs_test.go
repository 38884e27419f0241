// Package docs_test checks the manual: its Go code compiles, and its links lead somewhere.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/internal/testing/manual"
)

var (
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
	c := manual.NewChecker()
	for page, text := range pages(t) {
		for _, block := range manual.GoBlocks(page, text) {
			assert.Empty(t, c.Check(block))
		}
	}
}

func TestTheCheckerFindsMistakes(t *testing.T) {
	c := manual.NewChecker()
	assert.Empty(t, c.Check(manual.Block{Position: "page:1", Code: "a := m.Zeros(ndarray.Float32, 3)\n"}))
	assert.NotEmpty(t, c.Check(manual.Block{Position: "page:1", Code: "a := m.Zeros(3, 4)\n"}))
	assert.NotEmpty(t, c.Check(manual.Block{Position: "page:1", Code: "func f() { engine.Stop() }\n"}))
	assert.NotEmpty(t, c.Check(manual.Block{Position: "page:1", Code: "package main\nimport \"os\"\nfunc main() {}\n"}))
}

func TestLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(anyCode.ReplaceAllString(text, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), match[1]))
			assert.NoError(t, err, "a link in %s", page)
		}
	}
}
