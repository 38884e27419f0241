package schema

import (
	"net/url"
	"regexp"
	"strings"
)

var oldDraft = regexp.MustCompile(`draft-0([3-7])`)

// A document is a schema's text, and what its references may point at.
type document struct {
	root *node
	// An old draft is 7 or earlier, in which what stands beside a $ref does not count. Up to draft 4, $id is spelled id.
	isOld     bool
	idKeyword string
	// Before 2020-12, items holds for every item, whatever prefixItems says.
	lacksPrefixItems bool

	bases map[*node]*url.URL // of the schemas that have an address of their own
	named map[string]*node   // by address, with or without an anchor
}

func newDocument(root *node) *document {
	d := &document{root: root, idKeyword: "$id", bases: map[*node]*url.URL{}, named: map[string]*node{}}
	if draft := oldDraft.FindStringSubmatch(root.word("$schema")); draft != nil {
		d.isOld = true
		if draft[1] <= "4" {
			d.idKeyword = "id"
		}
	}
	d.lacksPrefixItems = d.isOld || strings.Contains(root.word("$schema"), "2019-09")
	base := &url.URL{Scheme: "schema", Path: "/"}
	d.bases[root], d.named[base.String()] = base, root
	d.index(root, base)
	return d
}

// maxAddress bounds a schema's address, which each schema inside it may copy.
const maxAddress = 512

// index records the addresses and anchors in a schema.
func (d *document) index(n *node, base *url.URL) {
	id := n.word(d.idKeyword)
	if id != "" && (n == d.root || !d.isOld || n.members["$ref"] == nil) {
		if address, err := base.Parse(id); err == nil && len(address.String()) <= maxAddress {
			d.name(address, n)
			if !strings.HasPrefix(id, "#") {
				base = withAnchor(address, "")
				d.bases[n] = base
				d.name(base, n)
			}
		} else if n != d.root && !strings.HasPrefix(id, "#") {
			d.bases[n] = nil // so that a reference inside it is not taken for one from the root
			return
		}
	}
	for _, child := range n.children {
		switch child.name {
		case "const", "enum", "default", "examples":
		case "$anchor", "$dynamicAnchor":
			d.name(withAnchor(base, child.scalar), n)
		case "properties", "patternProperties", "$defs", "definitions":
			for _, schema := range child.children {
				d.index(schema, base)
			}
		default:
			d.index(child, base)
		}
	}
}

func (d *document) name(address *url.URL, n *node) {
	if d.named[address.String()] == nil {
		d.named[address.String()] = n
	}
}

func withAnchor(address *url.URL, anchor string) *url.URL {
	other := *address
	other.Fragment, other.RawFragment = anchor, ""
	return &other
}

// resolve returns the schema that a $ref points at.
func (d *document) resolve(ref *node) (*node, error) {
	if ref.kind != text {
		return nil, ref.wrong("a string")
	}
	resource := ref
	for _, has := d.bases[resource]; !has; _, has = d.bases[resource] {
		resource = resource.parent
	}
	if target := d.find(resource, ref.scalar); target != nil {
		return target, nil
	}
	return nil, ref.parent.errorf(`"$ref" points at %.200q, which is not in this schema; put what it means under $defs`, ref.scalar)
}

func (d *document) find(resource *node, ref string) *node {
	if d.bases[resource] == nil {
		return nil
	}
	address, err := d.bases[resource].Parse(ref)
	if err != nil {
		return nil
	}
	if !strings.HasPrefix(ref, "#") {
		resource = d.named[withAnchor(address, "").String()]
	}
	switch {
	case resource == nil || ref == "#":
		return resource
	case address.Fragment == "" || strings.HasPrefix(address.Fragment, "/"):
		return resource.at(address.Fragment)
	}
	return d.named[address.String()]
}
