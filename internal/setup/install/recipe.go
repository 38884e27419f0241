package install

import (
	"regexp"
	"runtime"
	"strings"

	"github.com/ndtorch/ndtorch"
)

// arch is the CPU that setup installs for. Tests change it.
var arch = runtime.GOARCH

// Flavor says whether libtorch should have Intel's MKL. The zero value keeps
// what is installed, and otherwise means Full.
type Flavor string

// The flavors. MKL is for x86 alone, so on Arm both give a libtorch without it.
const (
	Full Flavor = "full"
	Slim Flavor = "slim"
)

// FlavorOf names the flavor of a libtorch or of a runtime.
func FlavorOf(slim bool) Flavor {
	if slim {
		return Slim
	}
	return Full
}

func (f Flavor) accepts(slim bool) bool { return f == "" || arch != "amd64" || f == FlavorOf(slim) }

// Explained returns the flavor's name with what it means.
func (f Flavor) Explained() string {
	if f == Slim {
		return "slim, without MKL"
	}
	return "full, with MKL"
}

// A recipe says which of conda-forge's packages make a flavor of libtorch.
type recipe struct {
	folder         string   // in the store, followed by the version
	version, build string   // the pin, and the pattern of the builds that suit
	with           []string // the other packages
}

var dependency = regexp.MustCompile(`(?m)^\s*- (\S+=\S+)`)

// recipe reads the flavor's file in third_party, whose first dependency is libtorch.
func (f Flavor) recipe() recipe {
	name := "libtorch"
	if f == Slim || arch != "amd64" {
		name = "libtorch-slim"
	}
	data, _ := ndtorch.Sources.ReadFile("third_party/" + name + ".yml") // embedded, so it cannot fail
	specs := dependency.FindAllStringSubmatch(string(data), -1)
	pin := strings.Split(specs[0][1], "=")
	r := recipe{folder: name + "-", version: pin[1], build: pin[2]}
	for _, spec := range specs[1:] {
		r.with = append(r.with, spec[1])
	}
	return r
}

// PinnedVersion returns the libtorch version that setup installs by default.
func PinnedVersion() string { return Full.recipe().version }
