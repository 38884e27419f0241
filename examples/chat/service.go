package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/generate"
)

const (
	maxBody = 1 << 20
	// patience is how long a client has to send its request, or to take a write.
	patience = 30 * time.Second
)

type service struct {
	generator *generate.Generator
	name      string
	maxTokens int
	slots     chan struct{} // has an item for each request in flight
}

type object = map[string]any

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.complete)
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"object": "list", "data": []object{{"id": s.name, "object": "model", "created": 0, "owned_by": "local"}}})
	})
	return mux
}

func (s *service) complete(w http.ResponseWriter, r *http.Request) {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	default:
		fail(w, errors.Wrapf(engine.ErrBusy, "%d requests are in flight", cap(s.slots)))
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		fail(w, errors.Wrapf(err, "read a body of at most %d bytes", maxBody))
		return
	}
	asked, work, err := parseRequest(body, s.maxTokens)
	if err != nil {
		reply(w, http.StatusBadRequest, failure(http.StatusBadRequest, err))
		return
	}
	// The request's context ends when its client leaves, and that ends the work.
	answer := object{"id": "chatcmpl-" + rand.Text(), "created": time.Now().Unix(), "model": s.name}
	if asked.Stream {
		stream(w, answer, s.generator.Stream(r.Context(), work), asked.StreamOptions.IncludeUsage)
		return
	}
	result, err := s.generator.Generate(r.Context(), work)
	if err != nil {
		fail(w, err)
		return
	}
	answer["object"], answer["usage"] = "chat.completion", usage(&result)
	answer["choices"] = []object{{"index": 0, "message": object{"role": "assistant", "content": result.Text}, "finish_reason": finishReason(&result)}}
	reply(w, http.StatusOK, answer)
}

// stream sends server-sent events. It sends nothing before the first chunk, so that a refusal has its status.
func stream(w http.ResponseWriter, answer object, chunks iter.Seq2[generate.Chunk, error], withUsage bool) {
	send := func(event any) bool {
		data, _ := json.Marshal(event)
		return write(w, "data: %s\n\n", data)
	}
	sendDelta := func(delta object, reason any) bool {
		answer["choices"] = []object{{"index": 0, "delta": delta, "finish_reason": reason}}
		return send(answer)
	}
	answer["object"] = "chat.completion.chunk"
	started := false
	for chunk, err := range chunks {
		switch {
		case err != nil && started:
			send(failure(statusOf(err), err))
			return
		case err != nil:
			fail(w, err)
			return
		case !started:
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Cache-Control", "no-cache")
			sendDelta(object{"role": "assistant", "content": ""}, nil)
			started = true
		}
		if chunk.Text != "" && !sendDelta(object{"content": chunk.Text}, nil) {
			return
		}
		if chunk.Result != nil {
			if sendDelta(object{}, finishReason(chunk.Result)); withUsage {
				answer["choices"], answer["usage"] = []object{}, usage(chunk.Result)
				send(answer)
			}
			write(w, "data: %s\n\n", []byte("[DONE]"))
		}
	}
}

func finishReason(result *generate.Result) string {
	if result.Reason == generate.ReasonLength {
		return "length"
	}
	return "stop"
}

func usage(result *generate.Result) object {
	return object{
		"prompt_tokens": result.PromptTokens, "completion_tokens": len(result.Tokens), "total_tokens": result.PromptTokens + len(result.Tokens),
		"prompt_tokens_details": object{"cached_tokens": result.CachedTokens},
	}
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, generate.ErrInvalidRequest), errors.Is(err, context.Canceled), errors.Is(err, io.ErrUnexpectedEOF):
		return http.StatusBadRequest
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, engine.ErrBusy), errors.Is(err, engine.ErrOutOfMemory):
		return http.StatusServiceUnavailable
	}
	slog.Error("a request failed", "error", err.Error())
	return http.StatusInternalServerError
}

func failure(status int, err error) object {
	detail := object{"message": err.Error(), "type": "invalid_request_error", "param": nil, "code": nil}
	if status >= http.StatusInternalServerError {
		detail["type"] = "server_error"
	} else if errors.Is(err, generate.ErrTooLong) {
		detail["code"] = "context_length_exceeded"
	}
	return object{"error": detail}
}

func fail(w http.ResponseWriter, err error) {
	status := statusOf(err)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	reply(w, status, failure(status, err))
}

func reply(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	data, _ := json.Marshal(body)
	write(w, "%s\n", data)
}

// write reports whether the client is still there.
func write(w http.ResponseWriter, format string, data []byte) bool {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(patience))
	fmt.Fprintf(w, format, data)
	return control.Flush() == nil
}
