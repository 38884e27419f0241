package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func api(t *testing.T, source string) []string {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", "package p\n"+source, 0)
	require.NoError(t, err)
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return describe(pkg)
}

func TestChangesAreToldApart(t *testing.T) {
	const breaking, added, harmless = "BREAKING", "not in api.txt", ""
	for _, c := range []struct{ before, after, want string }{
		{"func F(a int) {}", "func F(b int) {}", harmless},
		{"type T struct{ a int }", "type T struct{ b string }", harmless},
		{"type T struct{}", "type T struct{ A int }", added},
		{"type T int", "type T int; func (T) M() {}", added},
		{"func F() {}", "func f() {}", breaking},
		{"func F(...int) {}", "func F([]int) {}", breaking},
		{"func F[T any](T) {}", "func F[T comparable](T) {}", breaking},
		{"const C = 1", "const C = 2", breaking},
		{"type T struct{ A int }", "type T struct{ A int64 }", breaking},
		{"type T struct{}", "type T struct{ a []int }", breaking},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", breaking},
		{"type I interface{ M() }", "type I interface{ M(); N() }", breaking},
	} {
		err := compare(api(t, c.before), api(t, c.after))
		if c.want == harmless {
			assert.NoError(t, err, c.after)
		} else {
			assert.ErrorContains(t, err, c.want, c.after)
		}
	}
}
