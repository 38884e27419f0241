// Package generate writes text with a language model's checkpoint, as it was published.
//
//	dir, err := hub.Fetch(ctx, "HuggingFaceTB/SmolLM2-135M-Instruct")
//	g, err := generate.Load(dir, generate.WithPrecision(model.Int8))
//	defer g.Close()
//	result, err := g.Generate(ctx, generate.Request{
//		Messages:  []generate.Message{{Role: "user", Content: "Name three colours."}},
//		MaxTokens: 100,
//	})
//
// [Into] returns an answer as a Go value, [Request.Schema] and [Request.Choices] hold it to a form, and
// [Request.Tools] lets the model call your functions.
//
// Share one [Generator] among all goroutines. Each step of the network serves every running request,
// and what an earlier request with the same [Request.CacheKey] computed, such as a system prompt or
// the chat so far, is not computed again. Neither changes an answer.
package generate
