// Package ndtorch runs PyTorch models inside Go programs, on the CPU, through
// libtorch. The API is in the packages below this one, by task:
//
//   - Download a model by its name: package hub.
//   - Embed, rerank, classify or tag texts, and classify images: package pipeline.
//   - Turn text into token ids and back: package tokenizer.
//   - Load a model and call it from any goroutine: package model.
//   - Make inputs, compute on arrays and read results: package ndarray.
//   - Read and write npy, npz, safetensors and state dicts: package arrayio.
//   - Turn images into model inputs: package vision.
//   - Read sound files: package audio.
//   - Choose thread counts, limits and read statistics: packages engine and threads.
//   - Test code that uses arrays: package ndtest.
//
// Building needs cgo but not libtorch. Before the first run, install the
// runtime once:
//
//	go run github.com/ndtorch/ndtorch/cmd/ndtorch setup
package ndtorch
