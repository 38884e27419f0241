package install

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pkg/errors"
)

const compilerAdvice = "install g++ 12 or newer (Debian, Ubuntu: apt install g++; Fedora: dnf install gcc-c++), " +
	"or name one with $CXX"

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

// findCompiler takes $CXX, or else the first of the usual names that will do.
func findCompiler(ctx context.Context) (string, error) {
	if cxx := strings.TrimSpace(os.Getenv("CXX")); cxx != "" {
		return cxx, checkCompiler(ctx, cxx)
	}
	var firstErr error
	for _, cxx := range []string{"c++", "g++"} {
		if firstOnPath(cxx) == "" {
			continue
		}
		err := checkCompiler(ctx, cxx)
		if err == nil {
			return cxx, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return "", cmp.Or(firstErr, errors.New("no g++ on PATH; "+compilerAdvice))
}

// compilerProbe uses what the kernels need of a compiler. No version of clang has the shuffle.
const compilerProbe = `#include <bit>
#include <concepts>
static_assert(std::integral<int> && std::bit_cast<int>(0.0f) == 0);
using Vector [[gnu::vector_size(16)]] = int;
Vector shuffled(Vector v) { return __builtin_shuffle(v, v); }
`

func checkCompiler(ctx context.Context, cxx string) error {
	words := strings.Fields(cxx)
	probe := exec.CommandContext(ctx, words[0], append(words[1:], "-std=c++20", "-fsyntax-only", "-x", "c++", "-")...)
	probe.Stdin = strings.NewReader(compilerProbe)
	if out, err := probe.CombinedOutput(); err != nil {
		return errors.Errorf("%s cannot compile C++20 with GCC's vector extensions (%v), as clang and older versions of g++ cannot; %s\n%s",
			cxx, err, compilerAdvice, out)
	}
	return nil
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
