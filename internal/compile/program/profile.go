package program

import "time"

// Profiler is a Program that can time its operators.
type Profiler interface {
	// Profiled returns a program that shares this one's weights and state. The result of a call
	// to it is a []Step.
	Profiled() (Program, error)
}

// Step is one operator's part in a call. Package model documents it.
type Step struct {
	Name, Operator, Source string
	Time                   time.Duration
}
