package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/internal/testing/served"
	"github.com/ndtorch/ndtorch/internal/tools/loadgen"
	"github.com/ndtorch/ndtorch/pipeline"
	"github.com/ndtorch/ndtorch/serve"
	"github.com/ndtorch/ndtorch/tokenizer"
)

func clientOf(url string) served.Client {
	return served.Client{Client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: crowd}}, URL: url}
}

// listen serves a model on loopback for as long as the worker lives.
func listen(option serve.Option) (served.Client, error) {
	server, err := serve.New(option)
	return clientOf(httptest.NewServer(server).URL), err
}

// launch starts a peer's server on a free port. It is in the worker's group, so it stops between turns too.
func launch(command []string) (served.Client, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return served.Client{}, errors.WithStack(err)
	}
	host, port, _ := net.SplitHostPort(free.Addr().String())
	client := clientOf("http://" + free.Addr().String())
	cmd := exec.Command(command[0], append(command[1:], "--host", host, "--port", port)...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmp.Or(free.Close(), cmd.Start()); err != nil {
		return client, errors.WithStack(err)
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case err := <-ended:
			return client, errors.Errorf("the server ended: %v", err)
		case <-time.After(100 * time.Millisecond):
		}
		if health, _ := client.Ask(context.Background(), served.Request{Path: "/health"}); health.Status == http.StatusOK {
			return client, nil
		}
	}
}

func post(path string, body map[string]any) served.Request {
	text, _ := json.Marshal(body) // It has only plain values.
	return served.Request{Path: path, ContentType: "application/json", Body: string(text)}
}

func embedServed(j job) (subject, error) {
	texts, err := readTexts(j)
	embedder, loading := pipeline.LoadEmbedder(j.File, pipeline.WithPrecision(j.Precision))
	client, listening := listen(serve.WithEmbedder("model", embedder))
	return embedEach(texts, j.Callers, func(text string) ([]float32, error) {
		answer, err := client.Ask(context.Background(), post("/v1/embeddings", map[string]any{"input": text, "truncate": true}))
		if err == nil && answer.Status != http.StatusOK {
			err = errors.New(answer.Body)
		}
		return answer.JSON().Floats("data.0.embedding"), err
	}), cmp.Or(err, loading, listening)
}

// A streamer gives the pieces of an answer of so many tokens as they come, and returns how many it really had.
type streamer func(question string, tokens int, hear func(piece string)) (int, error)

func streamerOf(j job) (streamer, error) {
	if j.Server != nil {
		client, err := launch(j.Server)
		return overHTTP(client), err
	}
	g, err := generate.Load(j.File, generate.WithPrecision(j.Precision))
	if j.Kind == "stream" || err != nil {
		return directly(g), err
	}
	client, err := listen(serve.WithGenerator("model", g))
	return overHTTP(client), err
}

func directly(g *generate.Generator) streamer {
	return func(question string, tokens int, hear func(string)) (count int, _ error) {
		r := generate.Request{Messages: []generate.Message{{Role: "user", Content: question}}, MaxTokens: tokens, IgnoreEnd: true, RepetitionPenalty: neverAgain}
		for chunk, err := range g.Stream(context.Background(), r) {
			if err != nil {
				return 0, err
			}
			hear(chunk.Text)
			count += len(chunk.Tokens)
		}
		return count, nil
	}
}

// overHTTP sends both servers the same body. llama.cpp ignores the penalty under this name, and guesses no tokens.
func overHTTP(client served.Client) streamer {
	return func(question string, tokens int, hear func(string)) (count int, _ error) {
		response, err := client.Start(context.Background(), post("/v1/chat/completions", map[string]any{
			"messages": []map[string]string{{"role": "user", "content": question}}, "stream": true, "stream_options": map[string]bool{"include_usage": true},
			"max_tokens": tokens, "ignore_eos": true, "temperature": 0, "repetition_penalty": neverAgain,
		}))
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		lines := bufio.NewScanner(response.Body)
		for lines.Scan() {
			if response.StatusCode != http.StatusOK {
				return 0, errors.New(lines.Text())
			}
			for _, event := range (served.Answer{Body: lines.Text() + "\n"}).Events() {
				hear(event.Text("choices.0.delta.content"))
				count += event.Int("usage.completion_tokens")
			}
		}
		return count, errors.WithStack(lines.Err())
	}
}

// chorus is a load's callers. They all ask at once, each about a passage of its own.
type chorus struct {
	*passages
	*facts
	load   load
	words  *tokenizer.Tokenizer
	stream streamer

	mu    sync.Mutex
	waits []time.Duration // for the first text of each answer so far
}

func streamChats(j job) (_ subject, err error) {
	c := &chorus{facts: j.facts, load: j.Load}
	if c.passages, err = readPassages(j); err != nil {
		return nil, err
	} else if c.words, err = tokenizer.Load(j.File); err != nil {
		return nil, err
	} else if c.stream, err = streamerOf(j); err != nil {
		return nil, err
	}
	checked := false
	return func() ([]float32, error) {
		if !checked {
			checked = true
			return nil, c.check()
		}
		return nil, c.ask()
	}, nil
}

func (c *chorus) check() error {
	answer := ""
	_, err := c.stream("What is the largest city in France?", 16, func(piece string) { answer += piece })
	if err == nil && !strings.Contains(answer, "Paris") {
		return errors.Errorf("wrong result: %q", answer)
	}
	return err
}

func (c *chorus) ask() error {
	var callers errgroup.Group
	for range c.load.Callers {
		passage, err := c.words.Decode(c.passage(c.load.Prompt))
		callers.Go(func() error { return cmp.Or(err, c.askOne(fmt.Sprint(passage, "... Explain this."))) })
	}
	err := callers.Wait()
	c.FirstTokenP50, c.FirstTokenP99 = loadgen.Percentile(c.waits, 50), loadgen.Percentile(c.waits, 99)
	return err
}

func (c *chorus) askOne(question string) error {
	start, wait := time.Now(), time.Duration(0)
	count, err := c.stream(question, c.load.Answer, func(piece string) {
		if wait == 0 && piece != "" {
			wait = time.Since(start)
		}
	})
	if err == nil && count != c.load.Answer {
		return errors.Errorf("the answer has %d tokens of %d", count, c.load.Answer)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waits = append(c.waits, wait)
	return err
}
