package main

import (
	_ "embed"
	"go/ast"
	"go/parser"
	"go/types"
	"regexp"
	"strings"

	"github.com/pkg/errors"
)

//go:embed operators.txt
var table string

// operator is one entry of the table.
type operator struct {
	section    string
	receiver   string // "a", "m" or ""
	name       string
	parameters string // as Go writes them
	results    string
	overload   string // "add.Tensor"
	arguments  []string
	types      map[string]string // of the receiver and the parameters, by name
	doc        string
}

var (
	entryPattern = regexp.MustCompile(`^(?:([am])\.)?(\w+)\((.*?)\) (?:(\(.*\)) )?= ([\w.]+)\((.*)\)$`)
	arrayWord    = regexp.MustCompile(`\bArray\b`)
)

func parseTable(text string) ([]*operator, error) {
	var operators []*operator
	section := ""
	for i, line := range strings.Split(text, "\n") {
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			section = strings.Trim(line, "[]")
		case line[0] == ' ' && len(operators) > 0:
			operators[len(operators)-1].doc += " " + strings.TrimSpace(line)
		default:
			op, err := parseEntry(line)
			if err != nil {
				return nil, errors.WithMessagef(err, "operators.txt:%d", i+1)
			}
			op.section = section
			operators = append(operators, op)
		}
	}
	return operators, nil
}

func parseEntry(line string) (*operator, error) {
	match := entryPattern.FindStringSubmatch(line)
	if match == nil {
		return nil, errors.New("expected receiver.Name(parameters) results = overload(arguments)")
	}
	op := &operator{
		receiver:   match[1],
		name:       match[2],
		parameters: arrayWord.ReplaceAllString(match[3], "*NDArray"),
		results:    arrayWord.ReplaceAllString(match[4], "*NDArray"),
		overload:   match[5],
		types:      map[string]string{},
	}
	if op.receiver == "a" {
		op.types["a"] = "*NDArray"
	}
	signature, err := parser.ParseExpr("func(" + op.parameters + ")")
	if err != nil {
		return nil, errors.Wrap(err, "parameters")
	}
	for _, field := range signature.(*ast.FuncType).Params.List {
		for _, name := range field.Names {
			op.types[name.Name] = strings.Replace(types.ExprString(field.Type), "...", "[]", 1)
		}
	}
	source := "f(" + match[6] + ")"
	call, err := parser.ParseExpr(source)
	if err != nil {
		return nil, errors.Wrap(err, "arguments")
	}
	for _, argument := range call.(*ast.CallExpr).Args {
		op.arguments = append(op.arguments, source[argument.Pos()-1:argument.End()-1])
	}
	return op, nil
}
