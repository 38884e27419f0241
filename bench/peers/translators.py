"""The peer that translates strings."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
from embedders import Call, Job, Peer, read_texts

BEAMS = 4
MAX_TOKENS = 200


def checksums(texts: list[str]) -> Any:
    """Gives each text a number that float32 holds. Decoders differ in the spaces that they keep."""
    return np.array([zlib.crc32("".join(t.split()).encode()) >> 8 for t in texts], np.float32)


def translator(job: Job) -> Peer:
    import ctranslate2
    from tokenizers import Tokenizer

    def load() -> Call:
        threads, texts = job["Threads"], read_texts(job)
        words = Tokenizer.from_file(str(Path(job["Inputs"]).parent / "checkpoint/tokenizer.json"))
        model = ctranslate2.Translator(
            job["File"],
            compute_type=job["Arithmetic"],
            inter_threads=threads["Workers"],
            intra_threads=threads["IntraOp"],
        )

        def translate() -> Any:
            sources = [encoding.tokens for encoding in words.encode_batch(texts)]
            results = model.translate_batch(
                sources,
                max_batch_size=job["BatchRows"],
                beam_size=BEAMS,
                max_decoding_length=MAX_TOKENS,
            )
            ids = [[words.token_to_id(token) for token in r.hypotheses[0]] for r in results]
            return checksums(words.decode_batch(ids))

        return translate

    return f"CTranslate2 {ctranslate2.__version__}", load
