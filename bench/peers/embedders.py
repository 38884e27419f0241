"""The peers that turn strings into vectors. Each sorts its texts by length, to pad little."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Job = dict[str, Any]
Call = Callable[[], Any]
Peer = tuple[str, Callable[[], Call]]
Network = Callable[[Any, Any], Any]  # from padded ids and their mask to each token's state

MAX_TOKENS = 256


def read_texts(job: Job) -> list[str]:
    texts: list[str] = json.loads(Path(job["Inputs"]).read_text())
    return texts


def around(job: Job, network: Network) -> Call:
    """Adds the tokenizer, the batching and the pooling to a network."""
    from tokenizers import Tokenizer

    texts, rows = read_texts(job), job["BatchRows"]
    checkpoint = Path(job["Inputs"]).parent / "checkpoint"
    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)

    def embed() -> Any:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([len(ids) for ids in tokens])
        sums = []
        for first in range(0, len(order), rows):
            batch = [tokens[i] for i in order[first : first + rows]]
            mask = np.arange(len(batch[-1])) < np.array([[len(ids)] for ids in batch])
            padded = np.zeros(mask.shape, np.int64)
            padded[mask] = np.concatenate(batch)
            sums.append((mask[:, None].astype(np.float32) @ network(padded, mask))[:, 0])
        vectors = np.concatenate(sums)[np.argsort(order)]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return embed


def onnx_runtime(job: Job) -> Peer:
    import onnxruntime

    def load() -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job["Threads"]["IntraOp"]
        session = onnxruntime.InferenceSession(job["File"], options, ["CPUExecutionProvider"])

        def network(ids: Any, mask: Any) -> Any:
            inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
            return session.run(["output"], inputs)[0]

        return around(job, network)

    return f"ONNX Runtime {onnxruntime.__version__}", load


def c_translate2(job: Job) -> Peer:
    import ctranslate2

    def load() -> Call:
        threads, arithmetic = job["Threads"]["IntraOp"], job["Arithmetic"]
        encoder = ctranslate2.Encoder(job["File"], compute_type=arithmetic, intra_threads=threads)

        def network(ids: Any, mask: Any) -> Any:
            rows = [row[kept].tolist() for row, kept in zip(ids, mask, strict=True)]
            return np.asarray(encoder.forward_batch(rows).last_hidden_state)

        return around(job, network)

    return f"CTranslate2 {ctranslate2.__version__}", load


def sentence_transformers(job: Job) -> Peer:
    import sentence_transformers as library
    import torch

    torch.set_num_threads(job["Threads"]["IntraOp"])

    def load() -> Call:
        model, texts = library.SentenceTransformer(job["File"], device="cpu"), read_texts(job)
        return lambda: model.encode(texts, batch_size=job["BatchRows"])

    return f"sentence-transformers {library.__version__}", load


def model2vec(job: Job) -> Peer:
    import model2vec as library

    def load() -> Call:
        model, texts = library.StaticModel.from_pretrained(job["File"]), read_texts(job)
        return lambda: model.encode(texts)

    return f"model2vec {library.__version__}", load


EMBEDDERS = {
    "embed-model2vec": model2vec,
    "embed-onnx": onnx_runtime,
    "embed-ctranslate2": c_translate2,
    "embed-sentence-transformers": sentence_transformers,
}
