package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
)

func init() { commands = append(commands, chatCommand) }

// maxMessageBytes is more than any context holds.
const maxMessageBytes = 16 << 20

const draftUsage = "answer sooner, and no differently, with the smaller model in `DIR` or hf://OWNER/NAME to guess tokens"

var errLongMessage = errors.Errorf("standard input has a message of more than %d MiB; shorten it", maxMessageBytes>>20)

func chatCommand() *cobra.Command {
	var c conversation
	var sampling samplingFlags
	var prompt, precision, adapter, draft string
	cmd := &cobra.Command{
		Use:   "chat MODEL [--prompt TEXT]",
		Short: "Talk to a language model",
		Long: `Chat answers each line of standard input, and remembers the conversation. With --prompt
it answers once, and any text that is piped in follows the prompt.

MODEL is a checkpoint's folder or hf://OWNER/NAME. Ctrl-C ends an answer, and Ctrl-D the chat.`,
		Example: `  ndtorch chat hf://HuggingFaceTB/SmolLM2-135M-Instruct --precision int8
  ndtorch chat ./model --system "Answer in one sentence." --temperature 0.7
  ndtorch chat ./model --prompt "Summarise this:" < notes.txt
  ndtorch chat ./model --schema invoice.json --prompt "Extract the fields:" < invoice.txt
  ndtorch chat hf://openai-community/gpt2 --raw --prompt "Once upon a time" --max-tokens 40`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch c.request, err = sampling.request(); {
			case err != nil:
				return err
			case !tensor.Precision(precision).Known():
				return usagef("--precision %s: name int8 or int4", precision)
			case c.raw && c.system != "":
				return usagef("--system needs a chat template, which --raw leaves out")
			}
			dir, err := resolveModel(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if adapter, err = resolveModel(cmd.Context(), adapter); err != nil {
				return err
			}
			if draft, err = resolveModel(cmd.Context(), draft); err != nil {
				return err
			}
			c.generator, err = generate.Load(dir, generate.WithPrecision(model.Precision(precision)), generate.WithAdapter(adapter), generate.WithDraft(draft))
			if err != nil {
				return printableError{err}
			}
			defer c.generator.Close()
			c.bursts = c.request.Beams > 1 || task.HasEncoder(dir)
			c.out, c.status = cmd.OutOrStdout(), cmd.ErrOrStderr()
			if cmd.Flags().Changed("prompt") {
				return c.answerOnce(cmd.Context(), prompt, cmd.InOrStdin())
			}
			return c.answerLines(cmd.Context(), cmd.InOrStdin())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&prompt, "prompt", "", "answer `TEXT` and exit")
	flags.StringVar(&c.system, "system", "", "begin the conversation with the system prompt `TEXT`")
	flags.BoolVar(&c.raw, "raw", false, "continue each text by itself, with no chat template")
	flags.StringVar(&precision, "precision", "", "quantise the weights to `int8|int4` (default float32)")
	flags.StringVar(&adapter, "adapter", "", "merge the LoRA in `DIR` or hf://OWNER/NAME into the weights")
	flags.StringVar(&draft, "draft", "", draftUsage)
	sampling.addTo(cmd)
	return cmd
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (c *conversation) answerOnce(ctx context.Context, prompt string, in io.Reader) error {
	if !isTerminal(in) {
		piped, err := io.ReadAll(io.LimitReader(in, maxMessageBytes+1))
		switch {
		case err != nil:
			return errors.Wrap(err, "read standard input")
		case len(piped) > maxMessageBytes:
			return errLongMessage
		case len(piped) > 0 && prompt != "":
			prompt += "\n\n"
		}
		prompt += string(piped)
	}
	if prompt == "" {
		return usagef("--prompt is empty, and nothing is piped in")
	}
	return c.answer(ctx, prompt)
}

// answerLines takes Ctrl-C over from main, for which it ends the command.
func (c *conversation) answerLines(ctx context.Context, in io.Reader) error {
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM)
	defer stop()

	lines, scanner := make(chan string), bufio.NewScanner(in)
	scanner.Buffer(nil, maxMessageBytes)
	go func() {
		defer close(lines)
		for scanner.Scan() {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	ask := func(text string) {
		if isTerminal(in) {
			fmt.Fprint(c.status, text)
		}
	}
	for warned := false; ctx.Err() == nil; {
		ask("> ")
		select {
		case <-ctx.Done():
		case <-interrupts:
			// One that was meant for an answer may come just after it.
			if ask("\n"); warned {
				return context.Canceled
			}
			warned = true
			fmt.Fprintln(c.status, "Press Ctrl-C again to leave.")
		case line, more := <-lines:
			if !more {
				if ask("\n"); errors.Is(scanner.Err(), bufio.ErrTooLong) {
					return errLongMessage
				}
				return errors.Wrap(scanner.Err(), "read standard input")
			}
			if warned = false; strings.TrimSpace(line) == "" {
				continue
			}
			switch err := c.answerUntil(ctx, interrupts, line); {
			case isTerminal(in) && (errors.Is(err, generate.ErrInvalidRequest) || errors.As(err, new(cutShort))):
				fmt.Fprintln(c.status, err)
			case errors.Is(err, context.Canceled):
				fmt.Fprintln(c.status, "[interrupted]")
			case err != nil:
				return err
			}
		}
	}
	return ctx.Err()
}

func (c *conversation) answerUntil(ctx context.Context, interrupts <-chan os.Signal, line string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error)
	go func() { done <- c.answer(ctx, line) }()
	select {
	case <-interrupts:
		cancel()
		return <-done
	case err := <-done:
		return err
	}
}
