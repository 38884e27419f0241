package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"
)

const compilerAdvice = "install g++ 12 or newer (Debian, Ubuntu: apt install g++; Fedora: dnf install gcc-c++), " +
	"or name a compiler with $CXX"

// tools are the programs that build the wrapper.
type tools struct {
	cxx     string // as $CXX has it: a program, perhaps with arguments
	cmake   string
	builder string // ninja or make
}

func (in *installer) findTools(ctx context.Context) (tools, error) {
	cxx, err := findCompiler(ctx)
	if err != nil {
		return tools{}, err
	}
	t := tools{cxx: cxx, cmake: findCMake(ctx), builder: firstOnPath("ninja", "make")}
	if t.cmake != "" && t.builder != "" {
		return t, nil
	}
	prefix, err := in.store.Conda(ctx, "cmake", "cmake>=3.18", "ninja")
	if err != nil {
		return t, errors.Wrap(err, "setup needs CMake 3.18 or newer with make or ninja "+
			"(Debian, Ubuntu: apt install cmake make), and could not fetch them")
	}
	t.cmake, t.builder = filepath.Join(prefix, "bin", "cmake"), filepath.Join(prefix, "bin", "ninja")
	return t, nil
}

func findCompiler(ctx context.Context) (string, error) {
	cxx := strings.TrimSpace(os.Getenv("CXX"))
	if cxx == "" {
		path := firstOnPath("c++", "g++", "clang++")
		if path == "" {
			return "", errors.New("no C++ compiler on PATH; " + compilerAdvice)
		}
		cxx = filepath.Base(path) // a space in the path would read as an argument
	}
	words := strings.Fields(cxx)
	probe := exec.CommandContext(ctx, words[0], append(words[1:], "-std=c++20", "-fsyntax-only", "-x", "c++", "-")...)
	probe.Stdin = strings.NewReader("#include <concepts>\nstatic_assert(std::integral<int>);\n")
	if out, err := probe.CombinedOutput(); err != nil {
		return "", errors.Errorf("%s cannot compile C++20 (%v); %s\n%s", cxx, err, compilerAdvice, out)
	}
	return cxx, nil
}

// findCMake returns the path of a CMake that is new enough, or "".
func findCMake(ctx context.Context) string {
	path := firstOnPath("cmake")
	out, _ := exec.CommandContext(ctx, path, "--version").Output()
	var major, minor int
	_, _ = fmt.Sscanf(string(out), "cmake version %d.%d", &major, &minor)
	if major > 3 || major == 3 && minor >= 18 {
		return path
	}
	return ""
}
