// Package chat renders a checkpoint's chat template as transformers does, within a budget.
//
// The Jinja library cannot be interrupted or limited, and differs from Python on white space, escapes
// and some methods. So a template is rewritten before the library sees it: its text and strings become
// constants, and each value that it computes passes through a function of ours.
package chat

import (
	"context"
	"slices"
	"time"

	"github.com/ardanlabs/jinja"
	"github.com/pkg/errors"
)

const (
	maxSourceBytes = 256 << 10
	maxTime        = 5 * time.Second
)

// Template is safe to share.
type Template struct {
	compiled  *jinja.Template
	constants jinja.Value
}

// Refusal is the message with which a template called raise_exception.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Parse reads a template's source.
func Parse(source string) (*Template, error) {
	if len(source) > maxSourceBytes {
		return nil, errors.Errorf("it has %d bytes, and at most %d are read", len(source), maxSourceBytes)
	}
	tags, err := scan(source)
	if err != nil {
		return nil, err
	}
	var r rewriter
	rewritten, err := r.template(tags)
	if err != nil {
		return nil, err
	}
	compiled, err := jinja.Compile(rewritten)
	return &Template{compiled, jinja.NewList(r.constants)}, errors.WithStack(err)
}

// Render takes variables of the types that encoding/json decodes to. One is messages, a list of maps.
func (t *Template) Render(ctx context.Context, variables map[string]any) (text string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, errors.Errorf("it ran for more than %v", maxTime))
	defer cancel()
	given := jinja.FromGoValue(variables)
	scope := given.AsDict().Data
	for _, message := range scope["messages"].AsList().Items {
		slices.Reverse(message.AsDict().Keys) // The library sorts them, and tojson should give role before content.
	}
	b := newBudget(ctx, given)
	for name, f := range b.functions() {
		scope[name] = jinja.NewCallable(name, func(args []jinja.Value, named map[string]jinja.Value) (jinja.Value, error) {
			return f(arguments{args, named})
		})
	}
	scope["__constants"] = t.constants
	defer func() {
		// The library panics on some arguments of the wrong type or sign.
		if cause := recover(); cause != nil {
			err = errors.Errorf("it gave a function a wrong argument: %v", cause)
		}
	}()
	return t.compiled.RenderValues(scope)
}
