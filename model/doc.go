// Package model loads PyTorch models, and runs them from any number of goroutines.
//
// [Load] reads a file made by torch.export.save (the recommended format),
// torch.jit.save or AOTInductor. Load a model once and share it. For each
// request, make a manager, put the inputs in it, call [Model.Predict], read the
// [Output] and close the manager.
//
// Calls queue in Go for the engine's threads, so load costs no OS threads.
// [WithBatching] merges small calls, and [WithPrecision] trades accuracy for speed.
//
// A TorchScript file or an AOTInductor package is code. Load only those that you trust.
package model
