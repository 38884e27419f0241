"""Saves static embeddings of potion-base-8M's size, with paragraphs: static.py FOLDER NAME

The table is random, and the tokenizer is MiniLM's, which has the same words.
"""

import json
import sys
from pathlib import Path

import numpy as np
from embedding import CHECKPOINT, COUNT, paragraphs
from model2vec import StaticModel
from tokenizers import Tokenizer

WIDTH = 256


def main(folder: Path) -> None:
    tokenizer, texts = Tokenizer.from_pretrained(CHECKPOINT), paragraphs()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    shape = (tokenizer.get_vocab_size(), WIDTH)
    table = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    model = StaticModel(table, tokenizer, normalize=True)
    model.save_pretrained(folder / "checkpoint")
    (folder / "texts.json").write_text(json.dumps(texts))
    model.encode(texts).tofile(folder / f"want{COUNT}.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
