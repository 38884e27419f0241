package jinja

// frame is what the parser learns of a block that has variables of its own, such as a loop's body.
type frame struct {
	// hides has each name that the block mentions. It is true if the first mention sets the name, outside any if.
	// Jinja then never looks among the caller's variables, not even for an inner block that runs before that.
	hides map[string]bool
	ifs   int // around the parser's place
}

func newFrame() *frame { return &frame{hides: map[string]bool{}} }

func (f *frame) reads(name string) {
	if _, ok := f.hides[name]; !ok {
		f.hides[name] = false
	}
}

func (f *frame) sets(names ...string) {
	for _, name := range names {
		if _, ok := f.hides[name]; !ok {
			f.hides[name] = f.ifs == 0
		}
	}
}

// scope is one pass through a frame.
type scope struct {
	*run
	frame  *frame
	parent *scope
	values map[string]Value
	out    *builder
}

func (s *scope) inner(f *frame) *scope { return &scope{run: s.run, frame: f, parent: s, out: s.out} }

// capturing returns an inner scope with an output of its own.
func (s *scope) capturing(f *frame) *scope {
	inner := s.inner(f)
	inner.out = s.builder()
	return inner
}

func (s *scope) set(name string, v Value) {
	if s.values == nil {
		s.values = map[string]Value{}
	}
	s.values[name] = v
}

func (s *scope) lookUp(name string) Value {
	s.tick() // The value may be large, so any use of it may be slow.
	hidden := false
	for at := s; at != nil; at = at.parent {
		if v, ok := at.values[name]; ok {
			return v
		}
		if hides, ok := at.frame.hides[name]; ok {
			hidden = hides // The outermost mention decides.
		}
	}
	if hidden {
		return undefined{name}
	}
	if v, ok := s.variables.get(name); ok {
		return v
	}
	if f, ok := globals[name]; ok {
		return f
	}
	return undefined{name}
}
