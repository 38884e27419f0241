package calls

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar"
)

// word matches a name that every format can write as it is.
var word = regexp.MustCompile(`^[\w./:-]+`)

// IsName reports whether a tool can have a name.
func IsName(name string) bool { return name != "" && word.FindString(name) == name }

// Offer is some tools in a format.
type Offer struct {
	*Format
	tools  []Tool
	fields map[string][]field // by tool, if the format has Fields
}

// Offer fails if the format cannot hold a tool's schema, and then Otherwise can.
func (f *Format) Offer(tools []Tool) (*Offer, error) {
	o := &Offer{Format: f, tools: tools, fields: map[string][]field{}}
	if f.Fields == nil {
		return o, nil
	}
	for _, tool := range tools {
		fields, ok := f.Fields.of(tool.Parameters)
		if !ok {
			return nil, errors.Errorf("the parameters of the tool %q are more than a list of properties", tool.Name)
		}
		o.fields[tool.Name] = fields
	}
	return o, nil
}

// Rule matches one call or, with several, as many as the format allows. marker gives the rule of one of its markers.
func (o *Offer) Rule(several bool, marker func(string) grammar.Rule) grammar.Rule {
	var opens, uses []grammar.Rule
	for _, open := range o.Opens {
		opens = append(opens, o.layoutRule(open, marker))
	}
	for _, tool := range o.tools {
		arguments := grammar.Object(closed(tool.Parameters))
		if o.Fields != nil {
			arguments = o.Fields.rule(o.fields[tool.Name])
		}
		arguments = grammar.Named(fmt.Sprintf("tool %q", tool.Name), arguments)
		uses = append(uses, grammar.Sequence(grammar.Literal(tool.Name), o.layoutRule(o.Middle, marker), arguments))
	}
	call := grammar.Sequence(o.layoutRule(o.Head, marker), grammar.Choice(uses...), o.layoutRule(o.Tail, marker))
	all := []grammar.Rule{grammar.Choice(opens...), o.layoutRule(o.Before, marker), call}
	if several && o.Between != "" {
		all = append(all, grammar.Repeat(grammar.Sequence(o.layoutRule(o.Between, marker), call)))
		if strings.HasPrefix(o.Between, gap) { // White space alone must not commit a model to another call.
			all = append(all, grammar.Space())
		}
	}
	return grammar.Sequence(append(all, o.layoutRule(o.After, marker))...)
}

func (f *Format) layoutRule(layout string, marker func(string) grammar.Rule) grammar.Rule {
	if before, after, found := strings.Cut(layout, gap); found {
		return grammar.Sequence(f.layoutRule(before, marker), grammar.Space(), f.layoutRule(after, marker))
	}
	i := slices.IndexFunc(f.Markers, func(m string) bool { return strings.Contains(layout, m) })
	if i < 0 {
		return grammar.Literal(layout)
	}
	before, after, _ := strings.Cut(layout, f.Markers[i])
	return grammar.Sequence(f.layoutRule(before, marker), marker(f.Markers[i]), f.layoutRule(after, marker))
}
