package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// ggufFile is in a folder for each model and type of weights.
const ggufFile = "model.gguf"

// llamaWorker returns the command line of a worker over llama.cpp. The job's file is a type of weights, such as Q4_0.
func (s *supplies) llamaWorker(ctx context.Context, net *network, j job) ([]string, error) {
	if j.Question.Prompt != "" {
		return s.llamaGuesser(ctx, net, j)
	}
	exported, err := s.export(ctx, net)
	if err != nil {
		return nil, err
	}
	program, err := s.llamaProgram(ctx, "llama")
	if err != nil {
		return nil, err
	}
	weights, err := s.gguf(ctx, net, j.File)
	if err != nil {
		return nil, err
	}
	worker := append([]string{program, weights}, words(j.Threads.IntraOp, j.FlashAttention)...)
	if j.Prompt != "" {
		return append(worker, "start", j.Prompt), nil
	}
	l, prose := j.Load, filepath.Join(exported, net.inputsFile)
	worker = append(append(worker, "generate", prose), words(l.Windows, l.Window, l.Callers, l.Prompt, l.Answer)...)
	if l.Callers == 0 { // Its scores do not change, so they are kept, and a worker that only says them stands in.
		said, err := s.derived(ctx, weights, net.name+"-"+j.File+"-scores", "hello.json", fmt.Sprint(l.Windows, l.Window), "", func(file string) *exec.Cmd {
			return commandOf(ctx, []string{"sh", "-c", `"$@" > "$0"`, file}, worker...)
		})
		return []string{"cat", said, "-"}, err
	}
	if l.Past > 0 {
		past, err := s.llamaPast(ctx, net, j, program, prose)
		return append(worker, past), err
	}
	return worker, nil
}

// llamaServer returns the command line of llama.cpp's own server, with a slot for each caller.
func (s *supplies) llamaServer(ctx context.Context, net *network, j job) ([]string, error) {
	const slotTokens = 256
	built, err := s.buildLlama(ctx)
	if err != nil {
		return nil, err
	}
	weights, err := s.gguf(ctx, net, eightBits.weights[0])
	flags := words("--threads", j.Threads.IntraOp, "--parallel", j.Load.Callers, "--ctx-size", j.Load.Callers*slotTokens, "--flash-attn", j.FlashAttention)
	return append([]string{filepath.Join(built, "build", "bin", "llama-server"), "--model", weights}, flags...), err
}

// llamaPast returns a file with the keys and values of a load's past, which take minutes to compute.
// One serves every type of weights, since the time to attend does not depend on the values.
func (s *supplies) llamaPast(ctx context.Context, net *network, j job, program, prose string) (string, error) {
	weights, err := s.gguf(ctx, net, "Q4_0")
	if err != nil {
		return "", err
	}
	folder := net.name + "-past"
	if j.FlashAttention { // which lays the values out differently
		folder += "-flash"
	}
	return s.derived(ctx, weights, folder, "past.bin", fmt.Sprint(j.Load.Past), "", func(file string) *exec.Cmd {
		worker := append([]string{program, weights}, words(j.Threads.IntraOp, j.FlashAttention)...)
		return commandOf(ctx, worker, "remember", prose, fmt.Sprint(j.Load.Past), file)
	})
}

// gguf returns the path of a checkpoint in llama.cpp's format, with a type of weights.
func (s *supplies) gguf(ctx context.Context, net *network, weights string) (string, error) {
	exact, err := s.convertForLlama(ctx, net)
	if err != nil {
		return "", err
	}
	program, err := s.llamaProgram(ctx, "llama_quantize")
	if err != nil {
		return "", err
	}
	return s.derived(ctx, exact, net.name+"-"+weights, ggufFile, "", "llama_quantize.cpp", func(file string) *exec.Cmd {
		return exec.CommandContext(ctx, program, exact, file, weights)
	})
}

// convertForLlama keeps the weights in bf16, as they are published.
func (s *supplies) convertForLlama(ctx context.Context, net *network) (string, error) {
	exported, err := s.export(ctx, net)
	if err != nil {
		return "", err
	}
	built, err := s.buildLlama(ctx)
	if err != nil {
		return "", err
	}
	python, err := s.python(ctx, "converter")
	if err != nil {
		return "", err
	}
	checkpoint, converter := filepath.Join(exported, checkpointFolder), filepath.Join(built, "source", "convert_hf_to_gguf.py")
	if net.script == randomScript {
		python = append(python, s.peer("convert_wordless.py"))
	}
	return s.derived(ctx, checkpoint, net.name+"-BF16", ggufFile, "", "build_llama.sh", func(file string) *exec.Cmd {
		return commandOf(ctx, python, converter, checkpoint, "--outtype", "bf16", "--outfile", file)
	})
}

// llamaProgram compiles a C++ file in peers against llama.cpp, with some files of its folder "common".
func (s *supplies) llamaProgram(ctx context.Context, name string, common ...string) (string, error) {
	built, err := s.buildLlama(ctx)
	if err != nil {
		return "", err
	}
	lib := filepath.Join(built, "build", "bin")
	var flags []string
	for _, file := range common {
		flags = append(flags, filepath.Join(built, "source", "common", file))
	}
	for _, dir := range []string{"include", "ggml/include", "common"} {
		flags = append(flags, "-isystem", filepath.Join(built, "source", dir))
	}
	flags = append(flags, "-L", lib, "-Wl,-rpath,"+lib, "-lllama", "-lggml-base")
	return s.compile(ctx, name, newRecord().CPU+" "+lib, "build_llama.sh", flags...)
}

// buildLlama returns a folder with llama.cpp's source, and its build for this CPU.
func (s *supplies) buildLlama(ctx context.Context) (string, error) {
	python, err := s.interpreter(ctx)
	if err != nil {
		return "", err
	}
	return s.made(ctx, "llama.cpp", newRecord().CPU, "build_llama.sh", func(dir string) *exec.Cmd {
		return exec.CommandContext(ctx, s.peer("build_llama.sh"), dir, python)
	})
}

// words spells numbers and truths as a program's arguments.
func words(values ...any) []string { return strings.Fields(fmt.Sprintln(values...)) }
