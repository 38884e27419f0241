package gate

// Owner is embedded in the engine. It lets our other packages get the engine's gate, with Of,
// and adds nothing to the engine's exported API.
type Owner struct{ gate *Gate }

// NewOwner returns the owner of a new, idle gate.
func NewOwner(limits Limits) Owner { return Owner{New(limits)} }

func (o *Owner) owned() *Gate { return o.gate }

// Of returns the gate of a running engine.
func Of(engine interface{ owned() *Gate }) *Gate { return engine.owned() }
