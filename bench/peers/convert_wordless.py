"""Runs llama.cpp's converter on a checkpoint that has no tokenizer.

Usage: convert_wordless.py CONVERTER CHECKPOINT ARGUMENTS...
"""

import importlib
import json
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any


def only_the_size(model: Any) -> None:
    model.gguf_writer.add_tokenizer_model("none")
    model.gguf_writer.add_vocab_size(model.hparams["vocab_size"])


def main(converter: Path, checkpoint: Path) -> None:
    sys.path[:0] = [str(converter.parent), str(converter.parent / "gguf-py")]
    config = json.loads((checkpoint / "config.json").read_text())
    kind = importlib.import_module("conversion").get_model_class(config["architectures"][0])
    kind.set_vocab = only_the_size
    kind.no_mtp = True  # It has none of Qwen3.5's layers for guessing, either.
    with tempfile.TemporaryDirectory() as name:
        for file in checkpoint.iterdir():
            Path(name, file.name).symlink_to(file)
        # For Gemma it counts the words, to cut the table to them.
        words = {"model": {"vocab": list(range(config["vocab_size"]))}, "added_tokens": []}
        Path(name, "tokenizer.json").write_text(json.dumps(words))
        sys.argv[:3] = [str(converter), name]
        runpy.run_path(str(converter), run_name="__main__")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
