package core

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

const module = "github.com/ndtorch/ndtorch/"

// library lists the folders whose code runs on a user's behalf.
var library = []string{"internal", "engine", "ndarray", "model", "arrayio", "vision", "ndtest"}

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

func inLibrary(frame runtime.Frame) bool {
	name, ours := strings.CutPrefix(frame.Function, module)
	return ours && !strings.HasSuffix(frame.File, "_test.go") &&
		slices.Contains(library, name[:max(0, strings.IndexAny(name, "./"))])
}
