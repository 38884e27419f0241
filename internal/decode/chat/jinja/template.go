// Package jinja renders a template as the Jinja environment of transformers does, within a budget.
// What it cannot compute as Python does is an error.
//
// Every string knows which of its bytes came from the caller's quoted text, through all that a template does to it.
package jinja

import (
	"context"
	"unicode/utf8"

	"github.com/pkg/errors"
)

const maxSourceBytes = 256 << 10

// Template is safe to share.
type Template struct {
	body  statement
	frame *frame
}

// Refusal is the message with which a template called raise_exception.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Parse reads a template's source.
func Parse(source string) (_ *Template, err error) {
	if len(source) > maxSourceBytes {
		return nil, errors.Errorf("it has %d bytes, and at most %d are read", len(source), maxSourceBytes)
	}
	if !utf8.ValidString(source) {
		return nil, errors.New("it is not valid UTF-8")
	}
	tags, err := scan(source)
	if err != nil {
		return nil, err
	}
	p := &parser{tags: tags, frame: newFrame()}
	defer catch(&err, &p.line)
	body, _ := p.body()
	return &Template{body, p.frame}, nil
}

// Render does not change the variables.
func (t *Template) Render(ctx context.Context, variables *Dict) (_ Text, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxTime, errTooSlow)
	defer cancel()
	r := newRun(ctx, variables)
	defer catch(&err, &r.line)
	s := &scope{run: r, frame: t.frame, out: r.builder()}
	t.body(s)
	return s.out.text(), nil
}

// fail ends the parsing or the rendering. It unwinds the stack as far as catch.
func fail(format string, args ...any) { panic(errors.Errorf(format, args...)) }

// unsupported fails for something that Python may be able to do.
func unsupported(format string, args ...any) { fail(format+" is not supported", args...) }

func catch(err *error, line *int) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = errors.WithMessagef(cause, "line %d", *line)
	default:
		panic(cause)
	}
}
