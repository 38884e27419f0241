package ops

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/native"
)

// maxNameLength is far above any operator's, and bounds the search for near names.
const maxNameLength = 256

// overloadsOf returns the overload that name gives, or all of them if it gives none.
func overloadsOf(name string) ([]*native.Operator, error) {
	if len(name) > maxNameLength {
		return nil, errors.New("no such operator")
	}
	base, overload, exact := strings.Cut(name, ".")
	all := native.Overloads(base)
	if len(all) == 0 {
		return nil, unknownOperator(base)
	}
	if !exact {
		return all, nil
	}
	if op := native.FindOperator(base, overload); op != nil {
		return []*native.Operator{op}, nil
	}
	var schemas strings.Builder
	for _, op := range all {
		if Refused(op) == nil {
			schemas.WriteString("\n\t" + op.Text)
		}
	}
	if schemas.Len() == 0 {
		return nil, Refused(all[0])
	}
	return nil, errors.Errorf("no overload %q; leave it out, or name one of:%s", overload, &schemas)
}

func unknownOperator(name string) error {
	namespace, short, qualified := strings.Cut(name, "::")
	if !qualified {
		namespace, short = "aten", name
	}
	short = strings.ToLower(short)

	type candidate struct {
		name     string
		distance int
	}
	var near []candidate
	namespaceExists := false
	for _, known := range native.OperatorNames() {
		knownNamespace, knownShort, _ := strings.Cut(known, "::")
		namespaceExists = namespaceExists || knownNamespace == namespace
		distance := levenshtein.ComputeDistance(short, knownShort)
		if strings.HasSuffix(knownShort, "_"+short) {
			distance = min(distance, 1) // as linalg_inv is for inv
		}
		if distance <= 1+len(short)/4 && slices.ContainsFunc(native.Overloads(known), allowed) {
			near = append(near, candidate{known, distance})
		}
	}
	slices.SortStableFunc(near, func(a, b candidate) int { return cmp.Compare(a.distance, b.distance) })
	var names []string
	for _, c := range near[:min(len(near), 4)] {
		names = append(names, c.name)
	}

	message := "no such operator"
	if !namespaceExists {
		message += "; if it is a custom one, load its library with the engine's LoadOps first"
	}
	if len(names) > 0 {
		message += "; did you mean " + strings.Join(names, " or ") + "?"
	}
	return errors.New(message)
}

func allowed(op *native.Operator) bool { return Refused(op) == nil }

var offers sync.Map // name → []*native.Operator

// offered is overloadsOf without the refused overloads, and with each random one in its seeded form.
func offered(name string) ([]*native.Operator, error) {
	if found, ok := offers.Load(name); ok {
		return found.([]*native.Operator), nil
	}
	all, err := overloadsOf(name)
	if err != nil {
		return nil, err
	}
	var found []*native.Operator
	for _, op := range all {
		if op = seeded(op); allowed(op) && !slices.Contains(found, op) {
			found = append(found, op)
		}
	}
	if len(found) == 0 {
		// That an out= overload writes says least about the operator.
		return nil, Refused(all[max(0, slices.IndexFunc(all, func(op *native.Operator) bool { return written(op) == "" }))])
	}
	offers.Store(name, found)
	return found, nil
}

func isGenerator(p native.Parameter) bool {
	return p.Type.Kind == native.OptionalKind && p.Type.Members[0].Kind == native.GeneratorKind
}

var seededForms sync.Map // *native.Operator → *native.Operator

// seeded returns the overload that is op with a generator, as rand.generator is for
// rand, changed so that the generator may be left out. If there is none it returns op.
func seeded(op *native.Operator) *native.Operator {
	signature := func(op *native.Operator) (text string) {
		for _, p := range op.Parameters {
			if !isGenerator(p) {
				text += p.Type.Text + " " + p.Name + ","
			}
		}
		return text
	}
	for _, twin := range native.Overloads(op.Name) {
		i := slices.IndexFunc(twin.Parameters, isGenerator)
		if i < 0 || twin.Parameters[i].HasDefault || signature(twin) != signature(op) {
			continue
		}
		form, schema := *twin, *twin.Schema
		form.Schema, schema.Parameters = &schema, slices.Clone(schema.Parameters)
		schema.Parameters[i].HasDefault = true
		stored, _ := seededForms.LoadOrStore(twin, &form)
		return stored.(*native.Operator)
	}
	return op
}
