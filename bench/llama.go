package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// llamaCPP returns the command line of a worker over llama.cpp, which it builds for this CPU.
func (s *supplies) llamaCPP(ctx context.Context, net *network, j job) ([]string, error) {
	exported, err := s.export(ctx, net)
	if err != nil {
		return nil, err
	}
	python, err := s.python(ctx, "converter")
	if err != nil {
		return nil, err
	}
	cpu := newRecord().CPU
	built, err := s.made(ctx, "llama.cpp", cpu, "build_llama.sh", func(dir string) *exec.Cmd {
		return exec.CommandContext(ctx, s.peer("build_llama.sh"), dir, python[len(python)-1])
	})
	if err != nil {
		return nil, err
	}
	weights, err := s.made(ctx, "gguf", net.name, "*_llama.sh", func(dir string) *exec.Cmd {
		return exec.CommandContext(ctx, s.peer("convert_llama.sh"), append([]string{dir, filepath.Join(exported, "checkpoint"), built}, python...)...)
	})
	if err != nil {
		return nil, err
	}
	lib := filepath.Join(built, "build", "bin")
	program, err := s.compile(ctx, "llama", cpu+" "+lib, "build_llama.sh", "-L", lib, "-Wl,-rpath,"+lib, "-lllama",
		"-isystem", filepath.Join(built, "source", "include"), "-isystem", filepath.Join(built, "source", "ggml", "include"))
	l := j.Load
	numbers := fmt.Sprintln(j.Threads.IntraOp, l.Callers, l.Prompt, l.Answer, l.Windows, l.Window, j.FlashAttention)
	return append([]string{program, filepath.Join(weights, j.File), filepath.Join(exported, net.inputsFile)}, strings.Fields(numbers)...), err
}
