package schema

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/decode/grammar/pattern"
)

// findExisting marks the values that something fits.
func (c *compiler) findExisting() {
	for changed := true; changed && c.spend(4*len(c.queue)); {
		changed = false
		// A value's parts mostly come after it.
		for _, v := range slices.Backward(c.queue) {
			if !v.exists && c.exists(v) {
				v.exists, changed = true, true
			}
		}
	}
}

// whyEmpty follows the required properties of a value that does not exist, down to the one at fault.
func whyEmpty(v *Value, allowed kinds) error {
	const hint = "look for bounds that cross, an enum of another type, or a required property that is not allowed or must hold itself"
	var names []string
	for seen := map[*Value]bool{}; len(v.Objects) == 1 && !seen[v]; {
		seen[v] = true
		properties := v.Objects[0].properties
		if i := slices.IndexFunc(properties, func(p property) bool { return p.required && !p.value.exists }); i >= 0 {
			names, v = append(names, properties[i].name), properties[i].value
		}
	}
	switch {
	case names != nil:
		return errors.Errorf("no value fits the required property %.200q; %s", strings.Join(names, "."), hint)
	case allowed == object:
		return errors.New("no object fits it; check its type, and " + hint)
	}
	return errors.New("no value fits it; " + hint)
}

// prune drops every part that needs a value that does not exist.
func (c *compiler) prune() {
	for _, v := range c.queue {
		if c.err != nil {
			return
		}
		v.Arrays = slices.DeleteFunc(v.Arrays, func(a *Array) bool { return !c.arrayExists(a) })
		v.Objects = slices.DeleteFunc(v.Objects, func(o *Object) bool { return !c.objectExists(o) })
		for _, a := range v.Arrays {
			a.Max = a.longest()
		}
		for _, o := range v.Objects {
			o.Others = c.settleOthers(o)
			o.settle()
		}
	}
}

func (c *compiler) exists(v *Value) bool {
	return len(v.Words)+len(v.Numbers)+len(v.Strings) > 0 ||
		slices.ContainsFunc(v.Arrays, c.arrayExists) || slices.ContainsFunc(v.Objects, c.objectExists)
}

func (a *Array) longest() int {
	if missing := slices.IndexFunc(a.items, func(v *Value) bool { return !v.exists }); missing >= 0 {
		return missing
	}
	return a.Max
}

func (c *compiler) arrayExists(a *Array) bool {
	return c.spend(4+len(a.items)) && a.Min <= a.longest()
}

func (c *compiler) objectExists(o *Object) bool {
	if !c.spend(4 + len(o.properties)) {
		return false
	}
	least, most := 0, 0
	for _, p := range o.properties {
		if p.required && !p.value.exists {
			return false
		}
		if p.required {
			least++
		}
		if p.value.exists {
			most++
		}
	}
	if most < o.size.min {
		if others := c.settleOthers(o); others != nil {
			most += others.spare
		}
	}
	return max(least, o.size.min) <= min(most, o.size.max)
}

// settle drops the properties that can hold nothing, and indexes the rest.
func (o *Object) settle() {
	o.properties = slices.DeleteFunc(o.properties, func(p property) bool { return !p.value.exists })
	indexes := map[string]int{}
	for i := len(o.properties) - 1; i >= 0; i-- {
		p := &o.properties[i]
		p.firstRequired, p.numRequired = o.required(i + 1)
		if p.required {
			p.firstRequired, p.numRequired = i, p.numRequired+1
		}
		key := quote(p.name)
		indexes[key] = i
		o.Keys = append(o.Keys, key)
	}
	o.Keys = pattern.NewWords(o.Keys)
	for _, key := range o.Keys {
		o.order = append(o.order, indexes[key])
	}
}
