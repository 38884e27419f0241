package aoti

import (
	"debug/elf"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
)

const maxDebugStringBytes = 64 << 20

var machines = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// checkMachine refuses a library that would die here of an illegal instruction.
func (m metadata) checkMachine(library string) error {
	here := runtime.GOOS + " on " + machines[runtime.GOARCH]
	if there := m.Platform + " on " + m.Machine; there != here {
		return errors.Errorf("the package was compiled for %s, and this is %s; compile it here, or use an exported program", there, here)
	}
	needs, err := compilerFeatures(library)
	if err != nil {
		return err
	}
	if m.ISA != "INVALID_VEC_ISA" { // what a package of scalar code says
		needs = append(needs, strings.Fields(strings.ToLower(m.ISA))...)
	}
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return errors.Wrap(err, "find this CPU's instruction sets")
	}
	if missing := lacking(needs, sveLength()+string(cpuinfo)); len(missing) > 0 {
		return errors.Errorf("the package was compiled for instruction sets that this CPU lacks (%s); compile it on this kind of machine, or use an exported program, which runs on any",
			strings.ToUpper(strings.Join(missing, ", ")))
	}
	return nil
}

// sveLength names the length of this CPU's SVE vectors as armFeatures does, or is "" without SVE.
func sveLength() string {
	text, _ := os.ReadFile("/proc/sys/abi/sve_default_vector_length")
	if bytes, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil {
		return "sve-" + strconv.Itoa(8*bytes) + " "
	}
	return ""
}

// featureFlag matches the x86 extensions that a compiler uses unasked once a flag allows them.
var featureFlag = regexp.MustCompile(` -m(avx[\w.]*|amx-\w+|fma|f16c|bmi2?|sse4\.[12]|gfni)\b`)

// compilerFeatures returns the extensions that GCC's debug information says it was allowed.
// A package is compiled with -march=native, so these may be more than its metadata names.
func compilerFeatures(library string) ([]string, error) {
	file, err := elf.Open(library)
	if err != nil {
		return nil, errors.Wrap(err, "the package's library is not a Linux shared object")
	}
	defer file.Close()
	section := file.Section(".debug_str")
	if section == nil {
		return nil, nil
	}
	text, err := io.ReadAll(io.LimitReader(section.Open(), maxDebugStringBytes))
	var features []string
	for entry := range strings.SplitSeq(string(text), "\x00") {
		if strings.HasPrefix(entry, "GNU C") {
			for _, match := range featureFlag.FindAllStringSubmatch(entry, -1) {
				features = append(features, match[1])
			}
			features = append(features, armFeatures(entry)...)
		}
	}
	return features, errors.Wrap(err, "read the package's library")
}

// kernelNames has the features that Linux names otherwise than by punctuation.
var kernelNames = map[string]string{"avx512": "avx512bw", "bmi": "bmi1", "neon": "asimd", "sve256": "sve", "sve128": "sve"}

// lacking returns the features in needs that a /proc/cpuinfo does not list.
func lacking(needs []string, cpuinfo string) []string {
	plain := strings.NewReplacer("_", "", "-", "", ".", "").Replace
	first, _, _ := strings.Cut(cpuinfo, "\n\n")
	has := strings.Fields(plain(first))
	missing := slices.DeleteFunc(slices.Clone(needs), func(name string) bool {
		// Linux has no flag for AVX10, which comes with the AVX-512 ones beside it.
		return slices.Contains(has, plain(name)) || slices.Contains(has, kernelNames[name]) || strings.HasPrefix(name, "avx10")
	})
	slices.Sort(missing)
	return slices.Compact(missing)
}
