package grammar

import (
	"crypto/sha256"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/schema"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// MaxBytes bounds the schemas and other texts of one rule, taken together.
const MaxBytes = 2 << 20

// Compile returns the state before any text. A rule that was compiled lately comes from a cache.
func (v *Vocabulary) Compile(r Rule) (State, error) {
	if size := r.size(); size > MaxBytes {
		return State{}, errors.Errorf("the schemas or choices have %d bytes, and the limit is %d; make them smaller", size, MaxBytes)
	}
	hash := sha256.New()
	r.write(hash)
	key := string(hash.Sum(nil))
	if start, ok := v.grammars.get(key); ok {
		return start, nil
	}

	c := &compiler{leaves: map[leafKey]any{}}
	whole, err := c.compile(r)
	if err != nil {
		return State{}, err
	}
	for _, p := range whole.last {
		p.final = true
	}
	first := &position{follow: whole.first, final: whole.optional}
	start := State{vocabulary: v, named: c.tokens, threads: []thread{{node: first}}}
	v.grammars.add(key, start, 1024+c.budget.Spent())
	return start, nil
}

// A position is the point in a rule just after one of its leaves. Positions form Glushkov's automaton of the rule.
type position struct {
	leaf   any // a *schema.Value, *freeText, whitespace or symbol
	follow []*position
	final  bool
}

// A fragment is a compiled rule: the leaves that it may start and end with, and whether it may be empty.
type fragment struct {
	first, last []*position
	optional    bool
}

type compiler struct {
	budget work.Budget
	tokens []int // that Token rules name
	leaves map[leafKey]any
}

type leafKey struct {
	kind ruleKind
	text string
}

func (c *compiler) compile(r Rule) (fragment, error) {
	if err := c.budget.Spend(256); err != nil {
		return fragment{}, err
	}
	switch r.kind {
	case schemaRule, objectRule, untilRule:
		return leaf(c.build(r))
	case spaceRule:
		return leaf(whitespace{}, nil)
	case tokenRule:
		if r.token < 0 {
			return fragment{}, errors.Errorf("there is no token %d", r.token)
		}
		c.tokens = append(c.tokens, r.token)
		return leaf(tokenSymbol(r.token), nil)
	case sequenceRule:
		return c.sequence(r.parts)
	case choiceRule:
		return c.choice(r.parts)
	case repeatRule:
		return c.repeat(r.parts[0])
	case namedRule:
		f, err := c.compile(r.parts[0])
		return f, errors.WithMessage(err, r.text)
	}
	return c.choice([]Rule{r})
}

func leaf(node any, err error) (fragment, error) {
	p := &position{leaf: node}
	return fragment{first: []*position{p}, last: []*position{p}}, err
}

// build makes a costly leaf once, however often a rule repeats it.
func (c *compiler) build(r Rule) (built any, err error) {
	key := leafKey{r.kind, r.text}
	switch {
	case c.leaves[key] != nil:
		return c.leaves[key], nil
	case r.kind == schemaRule:
		built, err = schema.Compile(&c.budget, []byte(r.text))
	case r.kind == objectRule:
		built, err = schema.CompileObject(&c.budget, []byte(r.text))
	default:
		built, err = c.until(r.text)
	}
	c.leaves[key] = built
	return built, err
}

func (c *compiler) until(end string) (*freeText, error) {
	automaton, err := pattern.Until(&c.budget, end)
	if err != nil {
		return nil, err
	}
	texts, err := pattern.NewStrings(&c.budget, automaton, 0, pattern.Unbounded)
	return &freeText{texts}, err
}

// link lets any of some leaves follow any of some others.
func (c *compiler) link(from, to []*position) error {
	if err := c.budget.Spend(16 * len(from) * len(to)); err != nil {
		return err
	}
	for _, p := range from {
		p.follow = append(p.follow, to...)
	}
	return nil
}

func (c *compiler) sequence(rules []Rule) (fragment, error) {
	whole := fragment{optional: true}
	for _, r := range rules {
		part, err := c.compile(r)
		if err != nil {
			return fragment{}, err
		}
		if err := c.link(whole.last, part.first); err != nil {
			return fragment{}, err
		}
		if whole.optional {
			whole.first = slices.Concat(whole.first, part.first)
		}
		if part.optional {
			part.last = slices.Concat(whole.last, part.last)
		}
		whole.last, whole.optional = part.last, whole.optional && part.optional
	}
	return whole, nil
}

// choice makes one leaf of all its literals.
func (c *compiler) choice(rules []Rule) (fragment, error) {
	if len(rules) == 0 {
		return fragment{}, errors.New("there is nothing to choose from")
	}
	var whole fragment
	var words []string
	for _, r := range rules {
		switch {
		case r.kind == literalRule && r.text == "":
			whole.optional = true
		case r.kind == literalRule:
			words = append(words, r.text)
		default:
			part, err := c.compile(r)
			if err != nil {
				return fragment{}, err
			}
			whole.add(part)
		}
	}
	if words == nil {
		return whole, nil
	}
	size := Choice(rules...).size()
	part, err := leaf(&schema.Value{Words: pattern.NewWords(words)}, c.budget.Spend(size+32*len(words)))
	whole.add(part)
	return whole, err
}

func (f *fragment) add(other fragment) {
	f.first = append(f.first, other.first...)
	f.last = append(f.last, other.last...)
	f.optional = f.optional || other.optional
}

func (c *compiler) repeat(r Rule) (fragment, error) {
	f, err := c.compile(r)
	if err != nil {
		return fragment{}, err
	}
	f.optional = true
	return f, c.link(f.last, f.first)
}
