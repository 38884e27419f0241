package core

import (
	"fmt"
	"runtime"
	"strings"
)

const module = "github.com/ndtorch/ndtorch/"

// CallSite returns the file and line of the nearest caller outside the library.
func CallSite() string {
	var stack [32]uintptr
	frames := runtime.CallersFrames(stack[:runtime.Callers(2, stack[:])])
	for {
		frame, more := frames.Next()
		if !more || !inLibrary(frame) {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

// inLibrary is false for this module's own tests. It is false for its commands and
// examples too, since their functions are in package main.
func inLibrary(frame runtime.Frame) bool {
	return strings.HasPrefix(frame.Function, module) && !strings.HasSuffix(frame.File, "_test.go")
}
