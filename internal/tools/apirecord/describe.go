package main

import (
	"fmt"
	"go/types"
	"strings"
)

// describer writes the lines of one package. It leaves out what callers cannot
// depend on: parameter names and unexported fields.
type describer struct {
	pkg   *types.Package
	lines []string
}

func describe(pkg *types.Package) []string {
	d := &describer{pkg: pkg}
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if !object.Exported() {
			continue
		}
		switch object := object.(type) {
		case *types.Const:
			d.add("const %s %s = %s", name, d.text(object.Type()), object.Val().ExactString())
		case *types.Var:
			d.add("var %s %s", name, d.text(object.Type()))
		case *types.Func:
			d.add("func %s%s", name, d.signature(object.Signature()))
		case *types.TypeName:
			d.namedType(name, object.Type())
		}
	}
	return d.lines
}

func (d *describer) add(format string, args ...any) {
	d.lines = append(d.lines, d.pkg.Name()+": "+fmt.Sprintf(format, args...))
}

func (d *describer) namedType(name string, t types.Type) {
	if fields, ok := t.Underlying().(*types.Struct); ok {
		d.add("type %s struct", name)
		if types.Comparable(t) {
			d.add("type %s is comparable", name)
		}
		for field := range fields.Fields() {
			if field.Exported() {
				d.add("field %s.%s %s", name, field.Name(), d.text(field.Type()))
			}
		}
	} else {
		// An interface is one line, since a new method breaks its implementers.
		d.add("type %s %s", name, d.text(t.Underlying()))
	}
	onValue := types.NewMethodSet(t)
	for selection := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		method, receiver := selection.Obj().(*types.Func), name
		if onValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + name
		}
		if method.Exported() {
			d.add("method (%s) %s%s", receiver, method.Name(), d.signature(method.Signature()))
		}
	}
}

func (d *describer) text(t types.Type) string {
	if function, ok := t.(*types.Signature); ok {
		return "func" + d.signature(function)
	}
	return types.TypeString(t, func(pkg *types.Package) string {
		if pkg == d.pkg {
			return ""
		}
		return pkg.Name()
	})
}

func (d *describer) signature(s *types.Signature) string {
	var generic, params, results []string
	for param := range s.TypeParams().TypeParams() {
		generic = append(generic, d.text(param)+" "+d.text(param.Constraint()))
	}
	for param := range s.Params().Variables() {
		params = append(params, d.text(param.Type()))
	}
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	for result := range s.Results().Variables() {
		results = append(results, d.text(result.Type()))
	}
	text := "(" + strings.Join(params, ", ") + ")"
	if generic != nil {
		text = "[" + strings.Join(generic, ", ") + "]" + text
	}
	if len(results) > 1 {
		return text + " (" + strings.Join(results, ", ") + ")"
	}
	return strings.TrimSpace(text + " " + strings.Join(results, ""))
}
