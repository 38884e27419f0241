// Package serve answers OpenAI's protocol from generators and pipelines: chat, completions, responses,
// embeddings, reranking and transcription.
//
//	server, err := serve.New(serve.WithGenerator("chat", g), serve.WithEmbedder("embed", e))
//	mux.Handle("/v1/", server)
//
// [Server.Client] reaches the same routes with no socket, for any framework that takes an [net/http.Client].
//
// The models stay the caller's, who may use them meanwhile and closes them afterwards. A request never
// makes the server fetch anything, and nothing that it says is logged.
package serve
