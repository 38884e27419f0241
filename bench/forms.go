package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/pkg/errors"
)

// A form is a model that a runtime's own tool has quantised. It is kept, since that takes longer than a contest.
type form struct {
	name, file string
	script     string   // in peers/quantize
	packages   []string // the lists that the script needs, beside the peers' own
}

var (
	nncfInt8         = &form{"nncf", "model.xml", "with_nncf.py", []string{"nncf"}}
	staticONNX       = &form{"static", onnxFile, "static_onnx.py", nil}
	dynamicONNX      = &form{"dynamic", onnxFile, "dynamic_onnx.py", nil}
	dynamicFusedONNX = &form{"dynamic-fused", fusedFile, "dynamic_onnx.py", nil}
	pt2eProgram      = &form{"pt2e", exportedFile, "with_pt2e.py", []string{"torchao"}}
	// quantizedFolder is what `ndtorch quantize` writes in int4.
	quantizedFolder = &form{name: "int4", file: checkpointFolder}
)

// quantize returns the path of a form of the job's file.
func (s *supplies) quantize(ctx context.Context, f *form, net *network, j job) (string, error) {
	folder := net.folder() + "-" + f.name
	if f == quantizedFolder {
		return s.quantizeCheckpoint(ctx, folder, j.File)
	}
	python, err := s.python(ctx, f.packages...)
	if err != nil {
		return "", err
	}
	var options []string
	if net.attends {
		options = append(options, "attends")
	}
	if cpuHas("avx2") && !cpuHas("vnni") {
		options = append(options, "seven-bits")
	}
	script := "quantize/" + f.script
	sources := script + " packages.txt"
	for _, list := range f.packages {
		sources += " " + list + ".txt"
	}
	return s.derived(ctx, j.File, folder, f.file, fmt.Sprint(options), sources, func(file string) *exec.Cmd {
		return commandOf(ctx, python, append([]string{s.peer(script), file, j.File, j.Inputs}, options...)...)
	})
}

// quantizeCheckpoint runs this checkout's command, again whenever any of its code has changed.
func (s *supplies) quantizeCheckpoint(ctx context.Context, folder, checkpoint string) (string, error) {
	command := filepath.Join(s.root, "cmd", "ndtorch")
	builds, err := exec.CommandContext(ctx, "go", "list", "-C", command, "-deps", "-export", "-f", "{{.BuildID}}").CombinedOutput()
	if err != nil {
		return "", errors.Wrapf(err, "build %s:\n%s", command, builds)
	}
	return s.derived(ctx, checkpoint, folder, quantizedFolder.file, fmt.Sprintf("%x", sha256.Sum256(builds)), "", func(file string) *exec.Cmd {
		return exec.CommandContext(ctx, "go", "run", "-C", command, ".", "quantize", checkpoint, "--precision", "int4", "--output", file)
	})
}
