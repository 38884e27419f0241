package schema

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/number"
	"github.com/ndtorch/ndtorch/internal/decode/grammar/work"
)

// maxDepth bounds how deeply a schema's text nests.
const maxDepth = 200

// kinds is a set of JSON's types, with numbers split in two.
type kinds uint8

const (
	null kinds = 1 << iota
	boolean
	integer
	fraction
	text
	array
	object

	numeric  = integer | fraction
	anything = null | boolean | numeric | text | array | object
)

// A node is a JSON value in a schema's text. Unlike a map, it keeps the order of an object's members.
type node struct {
	kind     kinds  // numeric for any number
	scalar   string // a string's text, or the spelling of another scalar
	children []*node
	members  map[string]*node

	parent *node
	name   string // its key or index in the parent

	known string // its identity, once that is found
}

// A parser makes nodes.
type parser struct {
	*json.Decoder
	budget *work.Budget
}

func parse(budget *work.Budget, data []byte) (*node, error) {
	if !utf8.Valid(data) {
		return nil, errors.New("it is not valid UTF-8")
	}
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return nil, errors.Wrap(err, "it is not valid JSON")
	}
	p := parser{json.NewDecoder(bytes.NewReader(data)), budget}
	p.UseNumber()
	root := &node{}
	return root, p.read(root, 1)
}

func (p parser) read(n *node, depth int) error {
	if depth > maxDepth {
		return errors.Errorf("it nests more than %d deep; move parts of it to $defs", maxDepth)
	}
	if err := p.budget.Spend(384); err != nil {
		return err
	}
	token, err := p.Token()
	if err != nil {
		return errors.WithStack(err)
	}
	switch token := token.(type) {
	case nil:
		n.kind, n.scalar = null, "null"
	case bool:
		n.kind, n.scalar = boolean, strconv.FormatBool(token)
	case json.Number:
		n.kind, n.scalar = numeric, string(token)
	case string:
		n.kind, n.scalar = text, token
	case json.Delim:
		n.kind = array
		if token == '{' {
			n.kind, n.members = object, map[string]*node{}
		}
		return p.readChildren(n, depth)
	}
	return nil
}

func (p parser) readChildren(n *node, depth int) error {
	for p.More() {
		child := &node{parent: n, name: strconv.Itoa(len(n.children))}
		if n.kind == object {
			key, err := p.Token()
			if err != nil {
				return errors.WithStack(err)
			}
			child.name = key.(string)
			if n.members[child.name] != nil {
				return n.errorf("%.80q is given twice; keep one", child.name)
			}
			n.members[child.name] = child
		}
		n.children = append(n.children, child)
		if err := p.read(child, depth+1); err != nil {
			return err
		}
	}
	_, err := p.Token()
	return errors.WithStack(err)
}

var (
	escapePointer   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")
)

// path is how a $ref would name the node, with long names cut short.
func (n *node) path() string {
	if n.parent == nil {
		return "#"
	}
	return fmt.Sprintf("%s/%.80s", n.parent.path(), escapePointer.Replace(n.name))
}

func (n *node) errorf(format string, args ...any) error {
	return errors.Errorf("%s: %s", n.path(), fmt.Sprintf(format, args...))
}

// wrong reports a keyword whose value is not what it should be.
func (n *node) wrong(want string) error { return n.parent.errorf("%q must be %s", n.name, want) }

// at follows a JSON Pointer, and returns nil if that leads nowhere.
func (n *node) at(pointer string) *node {
	for _, name := range strings.Split(pointer, "/")[1:] {
		index, err := strconv.Atoi(name)
		switch {
		case n.kind == array && err == nil && 0 <= index && index < len(n.children):
			n = n.children[index]
		case n.members[unescapePointer.Replace(name)] != nil:
			n = n.members[unescapePointer.Replace(name)]
		default:
			return nil
		}
	}
	return n
}

// word returns a member that is a string, or "".
func (n *node) word(name string) string {
	if member := n.members[name]; member != nil && member.kind == text {
		return member.scalar
	}
	return ""
}

func (n *node) is(value bool) bool { return n.kind == boolean && n.scalar == strconv.FormatBool(value) }

// identity is the same for two values just when JSON Schema calls them equal.
func (n *node) identity() (string, error) {
	var err error
	if n.known == "" {
		n.known, err = n.findIdentity()
	}
	return n.known, err
}

func (n *node) findIdentity() (string, error) {
	switch n.kind {
	case text:
		return `"` + n.scalar, nil
	case null, boolean:
		return n.scalar, nil
	case numeric:
		value, err := number.Parse(n.scalar)
		if err != nil {
			return "", n.errorf("%v", err)
		}
		return value.RatString(), nil
	}
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		part, err := child.identity()
		if err != nil {
			return "", err
		}
		parts[i] = strconv.Quote(child.name) + strconv.Quote(part)
	}
	slices.Sort(parts)
	return fmt.Sprintf("[%x]", sha256.Sum256(fmt.Append(nil, n.kind, parts))), nil
}

// quote spells a string as models do, with no escape for < or &.
func quote(text string) string {
	var spelled strings.Builder
	encoder := json.NewEncoder(&spelled)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // neither a string nor a Builder can fail
	return strings.TrimSuffix(spelled.String(), "\n")
}
