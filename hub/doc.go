// Package hub turns the name of a model on the Hugging Face hub into a local
// folder. It is the library's only use of the network, and needs neither cgo
// nor Python.
//
//	dir, err := hub.Fetch(ctx, "sentence-transformers/all-MiniLM-L6-v2")
//
// # What is downloaded
//
// [Fetch] takes the configuration, the files of the tokenizer, the image
// preprocessor and sentence-transformers, one set of weights, and a LoRA adapter
// and model.pt2 if there are any. It prefers safetensors to pytorch_model.bin.
// It takes no code.
//
// # The cache
//
// The cache is that of Python's huggingface_hub, with the same layout and
// locks, so neither downloads what the other has. These variables mean what
// they mean in Python, and are read at each call:
//
//	HF_HOME                  holds the cache and the saved token; ~/.cache/huggingface by default
//	HF_HUB_CACHE             the cache; $HF_HOME/hub by default
//	HF_ENDPOINT              the address of the hub, or of a mirror
//	HF_TOKEN                 for private and gated models; by default the one that "hf auth login" saved
//	HF_HUB_OFFLINE           if 1, only the cache is read
//	HF_HUB_ETAG_TIMEOUT      seconds to wait for a file's description; 10 by default
//	HF_HUB_DOWNLOAD_TIMEOUT  seconds without data before a download is tried again; 10 by default
//
// The token is sent only to the hub's own scheme, host and port.
package hub
