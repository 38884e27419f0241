package aoti

import (
	"regexp"
	"strings"
)

// On Arm a package's metadata says ASIMD even if its code is SVE, so only the compiler's flags tell.
var (
	armTarget  = regexp.MustCompile(` -m(?:arch|cpu)=(\S+)`)
	sveBitsArg = regexp.MustCompile(` -msve-vector-bits=(\d+)`)
)

// armParts maps GCC's architectures, cores and extensions to the features that they bring, by Linux's
// names, and to other parts. It has the extensions that a compiler or Inductor's vector code may use.
var armParts = map[string]string{
	"lse": "atomics", "rcpc": "lrcpc", "dotprod": "asimddp", "fp16": "asimdhp", "fp16fml": "asimdfhm",
	"sve": "sve", "sve2": "sve sve2", "bf16": "bf16", "i8mm": "i8mm", "sha3": "sha3",

	"armv8.1-a": "atomics", "armv8.2-a": "atomics", "armv8.3-a": "armv8.2-a lrcpc fcma", "armv8.4-a": "armv8.3-a asimddp ilrcpc",
	"armv8.5-a": "armv8.4-a frint", "armv8.6-a": "armv8.5-a bf16 i8mm", "armv8.7-a": "armv8.6-a",
	"armv9-a": "armv8.5-a sve sve2", "armv9.1-a": "armv9-a bf16 i8mm", "armv9.2-a": "armv9.1-a",

	"neoverse-n1": "armv8.2-a lrcpc asimddp asimdhp", "ares": "neoverse-n1", "cortex-a76": "neoverse-n1",
	"neoverse-v1": "armv8.4-a asimdhp sve bf16 i8mm", "zeus": "neoverse-v1",
	"neoverse-n2": "armv9.1-a asimdhp", "neoverse-v2": "neoverse-n2", "demeter": "neoverse-v2", "grace": "neoverse-v2",
}

func addArmPart(features map[string]bool, part string) {
	for name := range strings.FieldsSeq(armParts[part]) {
		if name != part && armParts[name] != "" {
			addArmPart(features, name)
		} else {
			features[name] = true
		}
	}
}

// armFeatures returns what a line of GCC's flags allows. Code for one length of SVE's vectors
// is wrong on another, so that length is a feature too, as in "sve-256".
func armFeatures(flags string) (list []string) {
	features := map[string]bool{}
	for _, target := range armTarget.FindAllStringSubmatch(flags, -1) {
		for part := range strings.SplitSeq(target[1], "+") {
			addArmPart(features, part)
			if without, ok := strings.CutPrefix(part, "no"); ok {
				names := strings.Fields(armParts[without])
				if without == "sve" {
					delete(features, "sve2")
				}
				if len(names) > 0 {
					delete(features, names[len(names)-1])
				}
			}
		}
	}
	if bits := sveBitsArg.FindStringSubmatch(flags); bits != nil && features["sve"] {
		features["sve-"+bits[1]] = true
	}
	for name := range features {
		list = append(list, name)
	}
	return list
}
