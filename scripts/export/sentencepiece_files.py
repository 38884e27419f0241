"""Copies the SentencePiece models of real checkpoints, for the tests tagged `models`.

Usage: python -m scripts.export.sentencepiece_files FOLDER
"""

import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download

MODELS = {
    "t5": ("google-t5/t5-small", "spiece.model"),
    "xlmr": ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
}


def download(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (checkpoint, file) in MODELS.items():
        shutil.copyfile(hf_hub_download(checkpoint, file), folder / f"{name}.model")


if __name__ == "__main__":
    download(Path(sys.argv[1]))
